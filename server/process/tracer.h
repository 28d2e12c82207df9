/*
 * Run control for any number of processes, each thread on its own.
 *
 * The client states a wish for each thread. Each turn takes the kernel's stops, turns some into
 * events, and brings each thread from its state towards its wish. All-stop is a hold on top.
 */
#pragma once

#include <stdbool.h>

#include "server/process/process.h"
#include "server/process/service.h"
#include "server/process/wait.h"

/* What the client wants to hear of. */
struct tracer_policy {
	uint64_t passed_signals;     /* delivered without a report */
	uint64_t suppressed_signals; /* not delivered when detaching */
	bool forks, vforks, execs, thread_events;
	bool rewinds_program_breakpoints;
};

struct thread_hook {
	void (*call)(void *context, struct thread *thread);
	void *context;
};

struct space_hook {
	void (*call)(void *context, struct space *space);
	void *context;
};

/* How the layers above hear of a stopped thread. Any may be NULL. */
struct tracer_hooks {
	struct thread_hook thread_born;	   /* it has run nothing yet */
	struct thread_hook thread_leaving; /* it is exiting or being detached; may come twice */
	struct thread_hook probe_hit;	   /* it is at a BREAKPOINT_PROBE */
	struct thread_hook stepped;	   /* it has `reports_steps` and has run one instruction */
	struct space_hook
		space_ending; /* its last process has ended, called exec or been detached */
};

static inline void hook_call(const struct thread_hook *hook, struct thread *thread)
{
	if (hook->call)
		hook->call(hook->context, thread);
}

/* A zeroed tracer has no processes. */
struct tracer {
	struct tracer_policy policy;
	struct tracer_hooks hooks;
	struct waiter waiter;
	struct services services;

	struct process *processes;
	struct thread *threads; /* by id */
	struct thread *due;	/* to be reconsidered */
	struct thread *events;	/* oldest first */

	int running; /* threads in THREAD_RUNNING */
	int resumed; /* threads whose wish is not to stop */
	unsigned holds;
	unsigned searches; /* waits for any thread, in a row */
	bool owes_search;
	uint64_t next_search;
	pid_t stopped_lately[4]; /* newest first */
};

/* Takes the stops that the kernel has ready. */
void tracer_collect(struct tracer *tracer);

/* A SIGCHLD has come from `tid`, or from no known thread if that is zero. */
void tracer_hear_of(struct tracer *tracer, pid_t tid);

/* Takes the stops that it has heard of, and now or within a short while any others. */
void tracer_collect_heard(struct tracer *tracer);

/* Whether it needs another turn even if no signal comes. */
bool tracer_has_work(const struct tracer *tracer);

/* Blocks for one stop and takes it. False if no thread is left to give one. */
bool tracer_collect_one(struct tracer *tracer);

/* Resumes or interrupts each thread that is not doing what it should. */
void tracer_advance(struct tracer *tracer);

/*
 * Returns once no thread runs, and keeps it so until the matching release. Threads and processes
 * may end meanwhile, so pointers to them must be looked up again.
 */
void tracer_hold(struct tracer *tracer);
void tracer_release(struct tracer *tracer);

/* Whether some process has only exiting threads, so that its end is about to be reported. */
bool tracer_expects_exit(const struct tracer *tracer);
