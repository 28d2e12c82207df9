/*
 * A stub and a program of our own. The program is tracectl's child and the stub only attaches to
 * it, so it has the terminal, process group, descriptors and environment that it would have without
 * us.
 */
#pragma once

#include <signal.h>

#include "client/capture/target.h"

/* `recorder` may be NULL. */
int local_start_stub(struct remote *remote, const char *recorder, int timeout, struct error *error);

/* The same for one that has no program to let go of, and so is killed when this process ends. */
int local_start_replay_stub(struct remote *remote, int timeout, struct error *error);

/*
 * Forks the process that will be the program, with `mask` as its blocked signals. It waits for
 * local_start_program(), and exits with 0 if `*fd` is closed first. Returns its id or an errno.
 */
pid_t local_fork_program(char *const *argv, const sigset_t *mask, int *fd);

/* Has the stub attach to that process, which goes on waiting. */
int local_attach_program(struct target *target, pid_t program, int fd, struct error *error);

/*
 * Runs it up to the first instruction of `name`, or up to the exec of a program that must not be
 * traced. `stop` says which.
 */
int local_start_program(struct target *target, int fd, const char *name, struct stop_reply *stop,
			struct error *error);
