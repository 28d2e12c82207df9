/* Recording for time travel, and fetching the histories that the stub saves. */
#pragma once

#include "client/capture/capture_options.h"
#include "client/capture/followed.h"

/* Records the followed tree, whose root is stopped. */
int replays_start(struct target *target, const struct travel_options *options, struct error *error);

/* The history is to open here, if the process goes on to fail. `signal` may be zero. */
int replays_mark(struct target *target, pid_t tid, int signal, struct error *error);

/* Fills in the process's replay. It is no error if the stub cannot give one. */
int replays_save(struct followed_process *process, bool uses_mark, struct error *error);
