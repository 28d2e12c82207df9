/*
 * Restarting the waits that fail with EINTR after a mere stop, or a signal that is ignored.
 *
 * The call starts again with its arguments unchanged, and so with its whole timeout. The stub
 * interrupts it at the first deadline, and gives it the result that it would have had then.
 */
#pragma once

#include "server/ptrace/lost_argument.h"
#include "server/ptrace/tracee.h"

/* Of one tracee. Starts zeroed. */
struct restart {
	enum {
		RESTART_NONE,
		RESTART_PENDING,
		RESTART_REWOUND, /* pending, and the PC was last set back to the call */
	} state;
	struct syscall_call call;
	addr_t pc, sp;	     /* just after the call */
	uint64_t entry_time; /* of the latest call whose entry was seen */
	uint64_t deadline;   /* zero if there is none */
	int timeout_errno;
	struct lost_argument lost;
};

/*
 * At every stop. `entry_time` is when a call began whose entry gave no stop, or zero if unknown.
 * `ran_in_place` says that the tracee was running the program's own code, and did not trap.
 */
void restart_note_stop(struct restart *restart, struct tracee *tracee, uint64_t entry_time,
		       bool ran_in_place);

/* While this holds, the tracee must stop again at its next system call or signal handler. */
bool restart_is_pending(struct restart *restart, struct tracee *tracee);

/* Just before a resume. Returns the time at which to interrupt the tracee, or zero. */
uint64_t restart_prepare(struct restart *restart, struct tracee *tracee);
