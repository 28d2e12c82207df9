/* Taking hold of a process that is already running. */
#pragma once

#include "base/error.h"
#include "server/process/tracer.h"

/* On success every thread of the process is stopped. */
int attach_process(struct tracer *tracer, pid_t pid, struct process **result, struct error *error);

/* PTRACE_SEIZE with the options that run control relies on, and `extra` ones. */
int attach_seize(pid_t tid, unsigned extra);
