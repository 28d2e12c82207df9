/*
 * The first argument of a wait that has failed with EINTR, on AArch64.
 *
 * There the result overwrites it. The kernel keeps the first argument of the thread's latest call,
 * but that is the wait's only if no signal handler has since returned to it through sigreturn. So a
 * wait that a handler may return to is set aside, until the thread is seen to make it again.
 */
#pragma once

#include "server/ptrace/tracee.h"

/* Of one tracee. Starts zeroed. */
struct lost_argument {
	addr_t pc, sp;		 /* just after the wait that is set aside; zero if there is none */
	unsigned calls_to_watch; /* for that wait to be made again */
};

/* Whether the tracee is stopped on its way out of a wait. If so, gives the wait's arguments. */
bool lost_argument_recover(const struct lost_argument *lost, struct tracee *tracee,
			   struct syscall_call *call);

/* At every stop, after any lost_argument_recover(). */
void lost_argument_note_stop(struct lost_argument *lost, struct tracee *tracee);

/* While this holds, the tracee should stop at its system calls. */
static inline bool lost_argument_is_watching(const struct lost_argument *lost)
{
	return lost->calls_to_watch > 0;
}
