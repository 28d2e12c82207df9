/*
 * One thread under ptrace, and where the kernel has it. doc/architecture.md draws the states. This
 * layer knows nothing of breakpoints, clients or recorders.
 */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "arch/arch.h"
#include "server/ptrace/request.h"
#include "server/ptrace/wait.h"

#ifndef TRAP_HWBKPT /* glibc 2.28 lacks it */
#define TRAP_HWBKPT 4
#endif

struct memory;

enum tracee_state {
	/* It may be running the program's code, or is on its way to a stop. */
	TRACEE_RUNNING,
	TRACEE_IN_SYSCALL,	/* its next system-call stop is the exit from this call */
	TRACEE_IN_EXEC,		/* the same, in a call that has replaced its program */
	TRACEE_LEAVING_SYSCALL, /* bound for an interrupt stop that stands in for the exit stop */

	/* It is in a ptrace stop, outside any system call. */
	TRACEE_SIGNAL_STOP, /* the only stop from which ptrace can deliver a signal */
	TRACEE_INTERRUPT_STOP,
	TRACEE_GROUP_STOP,
	TRACEE_SYSCALL_EXIT_STOP,

	/* It is in a ptrace stop, in the middle of a system call. */
	TRACEE_SYSCALL_ENTRY_STOP,
	TRACEE_EVENT_STOP,
	TRACEE_VFORK_STOP,

	/* It cannot be stopped, and runs no code. */
	TRACEE_IN_VFORK, /* it stops by itself when its child execs or exits */
	TRACEE_EXITING,
	TRACEE_GONE,
};

struct register_cache {
	void *data;
	bool is_valid, is_dirty;
};

/* See moved_call.h. */
struct moved_call {
	addr_t copy, original; /* `copy` is zero if there is none */
	bool is_in_copy;
	bool has_returned; /* the tracee has just left such a call, which `syscall` holds */
};

struct tracee {
	pid_t tid;
	enum tracee_state state;
	bool is_interrupting; /* a stop is on its way */
	const struct arch *arch;
	struct waiter *waiter;
	struct memory *memory;

	int signal;		     /* to deliver at the next resume */
	uint64_t sent_signals;	     /* sent by the stub, to deliver when they come back */
	struct syscall_call syscall; /* as of its last entry stop */
	struct moved_call moved_call;
	addr_t rseq_area;	    /* zero if it has none, or RSEQ_AREA_UNKNOWN */
	bool has_only_stub_filters; /* it began with them, and has been seen to add no other
				     */

	struct register_cache registers[ARCH_MAX_REGSETS];
	uint64_t general[ARCH_MAX_GENERAL_WORDS]; /* so that run control cannot fail in malloc */

	/* Called when it starts and stops making system calls for the stub. Optional. */
	void (*on_injection)(struct tracee *tracee, bool is_starting);

	struct tracee *prev, *next; /* in its memory */
};

static inline bool tracee_is_running(const struct tracee *tracee)
{
	return tracee->state < TRACEE_SIGNAL_STOP;
}

static inline bool tracee_is_stopped(const struct tracee *tracee)
{
	return tracee->state >= TRACEE_SIGNAL_STOP && tracee->state <= TRACEE_VFORK_STOP;
}

static inline bool tracee_is_stopped_in_syscall(const struct tracee *tracee)
{
	return tracee->state >= TRACEE_SYSCALL_ENTRY_STOP && tracee->state <= TRACEE_VFORK_STOP;
}

static inline bool tracee_is_vforking(const struct tracee *tracee)
{
	return tracee->state == TRACEE_VFORK_STOP || tracee->state == TRACEE_IN_VFORK;
}

static inline uint64_t signal_bit(int signal)
{
	return UINT64_C(1) << (signal - 1);
}

/* Whether the CPU raised the signal, at an instruction of the thread. */
static inline bool siginfo_is_fault(const siginfo_t *info)
{
	int signal = info->si_signo;

	return info->si_code > 0 && (signal == SIGTRAP || signal == SIGSEGV || signal == SIGBUS ||
				     signal == SIGILL || signal == SIGFPE);
}

/* The tracee starts out running, with a stop on its way. */
void tracee_init(struct tracee *tracee, pid_t tid, struct waiter *waiter, struct memory *memory);

/* Leaves it TRACEE_GONE. */
void tracee_free(struct tracee *tracee);

/* Asserts that the kernel allows the move. */
void tracee_move(struct tracee *tracee, enum tracee_state state);

/* Moves a stopped tracee to another address space. */
void tracee_set_memory(struct tracee *tracee, struct memory *memory);

/* Moves the tracee to the state that a stop other than its death puts it in. */
void tracee_note_stop(struct tracee *tracee, const struct stop *stop);

/*
 * The same, for a stop that may only be a step on the way to one that shows the program's state.
 * False if the tracee has been sent on to that. May change the stop's kind.
 */
bool tracee_take_stop(struct tracee *tracee, struct stop *stop);

/* Writes back its registers and sets a stopped tracee going, by PTRACE_CONT or the like. */
void tracee_resume(struct tracee *tracee, int request, int signal);

/* The same, but it stops again before it runs any code. */
void tracee_resume_interrupted(struct tracee *tracee, int request, int signal);

/* Waits for the next stop, outside the event loop. False if the loop must deal with that one. */
bool tracee_await_stop(struct tracee *tracee, struct stop *stop);

/* From the exec stop, sends it on to STOP_EXEC_DONE, where its registers are the new program's. */
void tracee_finish_exec(struct tracee *tracee);

void tracee_interrupt(struct tracee *tracee);
void tracee_detach(struct tracee *tracee, int signal);

/* Has the program receive `signal` when the tracee next runs. */
void tracee_queue_signal(struct tracee *tracee, int signal);

/* Sends `signal` with tkill, and notes it in `sent_signals`. */
void tracee_send_signal(struct tracee *tracee, int signal);

int tracee_get_siginfo(struct tracee *tracee, siginfo_t *info);
int tracee_set_siginfo(struct tracee *tracee, const siginfo_t *info);
int tracee_get_blocked(struct tracee *tracee, uint64_t *mask);
int tracee_set_blocked(struct tracee *tracee, uint64_t mask);
