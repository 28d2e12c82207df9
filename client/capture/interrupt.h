/* Ctrl-C and its kin, which end a recording and must not end us before it is saved. */
#pragma once

#include <signal.h>
#include <stdbool.h>

#include "base/error.h"

struct interrupt {
	int fd; /* readable while one waits */
	sigset_t old_mask;
	int signal;	       /* the last that was taken, or zero */
	bool is_from_terminal; /* and so went to a program of ours as well */
};

/* Blocks them for good. */
int interrupt_open(struct interrupt *interrupt, struct error *error);

/* Takes one that waits. False if none does. */
bool interrupt_take(struct interrupt *interrupt);
