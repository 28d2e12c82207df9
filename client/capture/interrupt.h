/*
 * How the process that records hears of Ctrl-C and its kin. They go to the supervisor, which is
 * the process that the user started, and it passes each on as one byte over a socket.
 */
#pragma once

#include <stdbool.h>

/* What the recording process says to the supervisor. */
enum {
	INTERRUPT_QUERY = '?',	  /* a zero byte answers it, after any signals that were waiting */
	INTERRUPT_RELEASED = '!', /* the program runs untraced, and may be sent signals */
};

struct interrupt {
	int fd;	    /* readable while one waits */
	int signal; /* the first that was taken, SIGKILL if the supervisor has died, or zero */
};

/* Takes those that have been passed on. True if there has ever been one. */
bool interrupt_take(struct interrupt *interrupt);

/* The same, but it first waits for the supervisor to pass on all that it has been sent. */
bool interrupt_ask(struct interrupt *interrupt);

void interrupt_release_program(struct interrupt *interrupt);
