/* What a client is told of a thread. A thread holds at most one event, and stays stopped for it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "arch/arch.h"

struct thread;
struct tracer;

enum event_kind {
	EVENT_NONE,
	EVENT_SIGNAL, /* with signal 0 for a stop that the client asked for */
	EVENT_STEP,
	EVENT_BREAKPOINT,
	EVENT_PROGRAM_BREAKPOINT, /* a breakpoint instruction that we did not plant */
	EVENT_WATCH,
	EVENT_SYSCALL_ENTRY,
	EVENT_SYSCALL_RETURN,
	EVENT_CLONE,
	EVENT_LOSS, /* `value` is an enum loss_kind */
	EVENT_NEW_CODE,
	EVENT_FORK,
	EVENT_VFORK,
	EVENT_VFORK_DONE,
	EVENT_EXEC,
	EVENT_THREAD_CREATED,
	EVENT_THREAD_EXITED,
	EVENT_PROCESS_EXITED,
	EVENT_PROCESS_KILLED,
};

struct event {
	enum event_kind kind;
	int value; /* the signal, exit code, system call number or child's id */
	struct watch watch;
	struct range code; /* what is about to be lost */
	bool is_requested; /* the signal is only a label for a stop that the client asked for */
};

void event_post(struct thread *thread, struct event event);

/* Drops the thread's event, if any. A thread that is gone is freed with it. */
void event_discard(struct thread *thread);

/* Drops the unreported ends of a process and its threads. True if there were any. */
bool events_discard_farewells(struct tracer *tracer, pid_t pid);

/*
 * The thread whose event is due: the oldest among the threads that the client has resumed, but a
 * stepping thread's first. Events that no longer hold are dropped on the way.
 */
struct thread *event_next(struct tracer *tracer);

/* Makes the event the thread's `reported` one, and leaves the thread stopped. */
void event_accept(struct thread *thread);
