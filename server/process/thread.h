/* A traced thread: what it is doing, and what the client wishes it to do. */
#pragma once

#include <signal.h>
#include <stdbool.h>
#include <sys/types.h>

#include "arch/arch.h"
#include "base/array.h"
#include "base/containers.h"
#include "server/process/engine.h"
#include "server/process/event.h"
#include "server/process/sigtrap.h"

struct process;
struct recorder;
struct route;
struct space;

enum thread_state {
	THREAD_STOPPED,
	THREAD_RUNNING,
	THREAD_VFORKING, /* blocked until its child lets go; it stops before it runs any code */
	THREAD_EXITING,	 /* it will never stop again */
	THREAD_GONE,	 /* reaped, and kept only for its event */
};

struct wish {
	enum {
		WISH_STOP,
		WISH_RUN,
		WISH_STEP
	} kind;
	struct range range; /* a step goes on for as long as the PC is in here */
};

/* How a thread was last set going. */
enum motion {
	MOTION_RUN,
	MOTION_ENGINE,	/* running freely inside its engine */
	MOTION_STEP,	/* one instruction, by the CPU's single-step trap */
	MOTION_ROUTE,	/* along its route, up to a waypoint */
	MOTION_SYSCALL, /* into or out of one system call */
	MOTION_DELIVER, /* into a signal's handler, and no further */
};

struct register_cache {
	void *data;
	bool is_valid, is_dirty;
};

/* A breakpoint hit that has been dealt with and must not recur before its instruction has run. */
struct pass {
	addr_t pc;	    /* zero if there is none */
	unsigned registers; /* a hash, which tells a handler's return from a later visit */
	bool client_is_done;
};

struct thread {
	pid_t tid, pid;
	struct tracer *tracer;
	struct process *process; /* NULL once it is gone */
	struct space *own_space; /* of a clone that does not share its process's memory */
	struct engine *engine;	 /* NULL while it runs natively */
	struct recorder *recorder;
	struct thread *parent; /* only during the `thread_born` hook */

	enum thread_state state;
	bool is_interrupting;
	bool in_signal_stop; /* the only kind of stop from which ptrace can deliver a signal */
	bool in_syscall;
	long syscall_number; /* as of the last entry that anyone cared about */
	bool is_making_code; /* in that call */
	bool is_surfacing;   /* from the end of a system call to a stop that shows all its state */
	bool in_group_stop;
	bool in_vfork;
	bool has_new_image;    /* it is between the exec stop and the end of that system call */
	bool owes_exec_return; /* the client catches that call, and hears of its end after the exec
				*/
	struct register_cache registers[ARCH_MAX_REGSETS];
	uint64_t general[ARCH_MAX_GENERAL_WORDS]; /* so that run control cannot fail in malloc */
	unsigned watch_generation;

	struct wish wish;
	int signal;	       /* to deliver at the next resume */
	uint64_t sent_signals; /* sent by us, to deliver when they come back */
	bool owes_stop;	       /* the client awaits a stop, with `owed_signal` */
	int owed_signal;
	bool reports_clones, reports_exit;
	bool is_unannounced; /* its parent's clone event has not been reported */
	bool reports_steps;  /* it steps, and the tracer's `stepped` hook hears of each one */

	enum motion motion;
	struct step step;
	addr_t step_sp;
	bool step_is_pending;		      /* the instruction in `step` has not retired */
	struct route *route;		      /* NULL until it needs one */
	addr_t waypoints[ARCH_MAX_WAYPOINTS]; /* as the kernel has them */
	bool is_stepping_over;
	size_t detour;	  /* the number of the one that it was last resumed in, or 0 */
	bool keeps_claim; /* its engine needs the other threads stopped for this step */
	bool goes_last;	  /* it waits until the others have been stopped and resumed afresh */
	struct sigtrap_mask sigtrap;
	struct pass passing;
	ARRAY(struct pass) suspended_passes; /* by handlers that hit a breakpoint too */
	ARRAY(addr_t) fence;
	bool is_fenced;
	unsigned range_steps;

	struct event event, reported;
	addr_t event_pc;

	UT_hash_handle hh;
	struct thread *prev, *next; /* in its process */
	struct thread *previous_event, *next_event;
	struct thread *previous_due, *next_due;
};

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

/* Starts out running, with a stop on its way. NULL if memory ran out. */
struct thread *thread_create(struct process *process, pid_t tid);

/* Forgets the thread. With a `farewell`, it stays in the event queue until that is reported. */
void thread_destroy(struct thread *thread, const struct event *farewell);

struct thread *thread_find(struct tracer *tracer, pid_t tid);
struct space *thread_space(const struct thread *thread);
const struct arch *thread_arch(const struct thread *thread);

void thread_set_state(struct thread *thread, enum thread_state state);
void thread_set_wish(struct thread *thread, struct wish wish);

/* Has the tracer compare the thread's state with its wish again. */
void thread_reconsider(struct thread *thread);

/* Asks a running thread to stop. It goes on again by itself unless something holds it. */
void thread_interrupt(struct thread *thread);

/* Has the thread stop and report `signal`, unless it has something else to report first. */
void thread_request_stop(struct thread *thread, int signal);

/* Has the program receive `signal` when the thread next runs. */
void thread_queue_signal(struct thread *thread, int signal);

/* Sends `signal` the long way round; it is delivered without a report when it comes back. */
void thread_send_signal(struct thread *thread, int signal);

int thread_get_siginfo(struct thread *thread, siginfo_t *info);
int thread_set_siginfo(struct thread *thread, const siginfo_t *info);
int thread_get_blocked(struct thread *thread, uint64_t *mask);
int thread_set_blocked(struct thread *thread, uint64_t mask);

/* Whether the client may know of it. */
bool thread_is_visible(const struct thread *thread);

/* ptrace() with integer arguments. Returns zero or a negative errno. */
int thread_ptrace(pid_t tid, int request, uintptr_t address, uintptr_t data);

/* At a stop for a birth, the child's id; for an exec, the thread's former one. Zero on failure. */
pid_t thread_event_id(pid_t tid);
