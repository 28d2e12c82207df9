/* Starting a program, stopped at its first instruction. */
#pragma once

#include <signal.h>
#include <sys/resource.h>

#include "base/error.h"
#include "server/process/tracer.h"

/* What the stub changes in itself, as it was before, for programs to start with. */
struct inheritance {
	sigset_t blocked, ignored;
	struct rlimit files;
};

struct launch {
	char *const *argv;
	const char *shell_arguments; /* more arguments, as text for the shell to expand; or NULL */
	char *const *wrapper; /* a command that executes the rest of its arguments; or NULL */
	char *const *environment;
	const char *directory; /* or NULL */
	bool randomizes;
	bool stdio_is_taken; /* the protocol runs over standard input and output */
	const struct inheritance *inheritance;
};

void inheritance_save(struct inheritance *inheritance);

int launch_process(struct tracer *tracer, const struct launch *launch, struct process **result,
		   struct error *error);

/* Takes back the terminal that a launched program was given. */
void launch_reclaim_terminal(void);
