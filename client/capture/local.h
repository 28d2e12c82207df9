/*
 * A stub and a program of our own. The program is our child and the stub only attaches to it, so it
 * has the terminal, process group, descriptors and environment that it would have without us.
 */
#pragma once

#include "client/capture/interrupt.h"
#include "client/capture/target.h"

enum {
	EXIT_SIGNALLED = 128 /* plus the signal, as in a shell */
};

/* `recorder` may be NULL. */
int local_start_stub(struct remote *remote, const char *recorder, int timeout, struct error *error);

/* Leaves the program stopped at its first instruction. `*child` is set even if that fails. */
int local_start_program(struct target *target, char *const *argv, const struct interrupt *interrupt,
			pid_t *child, struct error *error);

/* Passes interrupts on to the child until it ends. Returns its status, as a shell gives it. */
int local_await_program(pid_t child, struct interrupt *interrupt);
