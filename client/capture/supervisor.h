/*
 * The process that the user started stands in for the program: it is the program's parent, passes
 * signals on to it and exits with its status. A child does the recording, so that the recording is
 * still saved if this process is killed.
 */
#pragma once

#include "base/error.h"
#include "client/capture/interrupt.h"

enum {
	EXIT_SIGNALLED = 128, /* plus the signal, as in a shell */
	EXIT_CANCELLED = 3,   /* of a recording that killed the program before it could run */
};

/* What the recording process is given. */
struct supervised {
	struct interrupt interrupt;
	pid_t program; /* or zero; see local_start_program() */
	int program_fd;
};

/* Runs in the recording process, and returns its exit status. */
typedef int supervised_main(void *context, struct supervised *supervised);

/*
 * `argv` is the program to start here, or NULL. Returns the program's status as a shell gives it,
 * or that of `record` if there is no program or it succeeded. It may be called again, and each
 * program then finds the signals as they first were.
 */
int supervise(char *const *argv, supervised_main *record, void *context, bool *is_interrupted,
	      struct error *error);
