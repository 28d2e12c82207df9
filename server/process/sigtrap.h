/*
 * Keeping the program's own SIGTRAP settings. A trap while that signal is blocked or ignored makes
 * the kernel unblock it and reset its action, before we hear of the trap. So the settings are noted
 * beforehand and put back afterwards. doc/ptrace.md gives the limits.
 */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct stop;
struct syscall_call;
struct thread;

/* Of a thread. */
struct sigtrap_mask {
	uint64_t blocked;
	bool is_known;
	bool is_watched;  /* the thread will stop before it changes the mask */
	bool is_lifted;	  /* for the present step */
	bool is_withheld; /* a pending SIGTRAP came out, and must be sent again */
};

/* Of a process. */
struct sigtrap_action {
	uintptr_t handler; /* SIG_DFL, SIG_IGN or an address; SIG_DFL too while that is unknown */
	bool is_caught;
	bool is_current; /* no thread has run unwatched since it was noted */
	bool was_reset;
	bool is_left_alone;  /* it is not watched any more */
	uint64_t paid_until; /* the time up to which the allowance for watching is spent */
};

/* Whether we can afford to stop at the system calls and handlers that may change the settings. */
bool sigtrap_is_watched(const struct thread *thread);

/* Whether the thread should stop again once its signal is delivered, to have its mask noted. */
bool sigtrap_watches_delivery(struct thread *thread);

/* The thread is stopped on its way into `call`. */
void sigtrap_note_syscall(struct thread *thread, const struct syscall_call *call);

/* Before `thread->motion`. The thread may die meanwhile, and is then no longer stopped. */
void sigtrap_prepare(struct thread *thread, bool sees_syscalls);

/* Whether a SIGTRAP that someone sent may have come out only because a trap unblocked it. */
bool sigtrap_came_out_early(struct thread *thread);

/* At the next stop. `was_our_trap` says that it came as a SIGTRAP which the program will not get.
 */
void sigtrap_finish(struct thread *thread, struct stop *stop, bool was_our_trap);

/* Puts back all that is still owed to the program. */
void sigtrap_restore(struct thread *thread);
