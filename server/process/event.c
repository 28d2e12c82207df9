#include "server/process/event.h"

#include "server/process/breakpoint.h"
#include "server/process/registers.h"
#include "server/process/tracer.h"
#include "server/process/watchpoint.h"

void event_post(struct thread *thread, struct event event)
{
	if (thread->event.kind == EVENT_NONE)
		DL_APPEND2(thread->tracer->events, thread, previous_event, next_event);
	thread->event = event;
	thread->event_pc = thread->state == THREAD_STOPPED ? thread_pc(thread) : 0;
	thread_reconsider(thread);
}

/* A thread whose birth goes unreported runs, like any new thread. */
static void announce_clone(struct thread *parent)
{
	struct thread *child = thread_find(parent->tracer, parent->event.value);

	if (!child)
		return;
	child->is_unannounced = false;
	if (parent->reported.kind != EVENT_CLONE && !child->process->is_leaving)
		thread_set_wish(child, (struct wish){ .kind = WISH_RUN });
}

void event_discard(struct thread *thread)
{
	if (thread->event.kind == EVENT_NONE)
		return;
	if (thread->event.kind == EVENT_CLONE)
		announce_clone(thread);
	DL_DELETE2(thread->tracer->events, thread, previous_event, next_event);
	thread->event.kind = EVENT_NONE;
	if (thread->state == THREAD_GONE)
		free(thread);
	else
		thread_reconsider(thread);
}

bool events_discard_farewells(struct tracer *tracer, pid_t pid)
{
	struct thread *thread, *next;
	bool any = false;

	DL_FOREACH_SAFE2(tracer->events, thread, next, next_event) {
		if (thread->state == THREAD_GONE && thread->pid == pid) {
			event_discard(thread);
			any = true;
		}
	}
	return any;
}

/* While an event waited, the client may have moved the thread or changed its mind. */
static bool still_holds(struct thread *thread)
{
	switch (thread->event.kind) {
	case EVENT_STEP:
		return thread->wish.kind == WISH_STEP && thread_pc(thread) == thread->event_pc;
	case EVENT_BREAKPOINT:
		return thread_pc(thread) == thread->event_pc &&
		       breakpoint_is_for_client(thread_space(thread), thread->event_pc);
	case EVENT_WATCH:
		return thread->wish.kind == WISH_STEP ||
		       watchpoint_exists(thread_space(thread), thread->event.watch);
	default:
		return true;
	}
}

struct thread *event_next(struct tracer *tracer)
{
	struct thread *thread, *next, *oldest = NULL;

	DL_FOREACH_SAFE2(tracer->events, thread, next, next_event) {
		if (thread->state == THREAD_GONE)
			return thread;
		if (thread->wish.kind == WISH_STOP)
			continue;
		if (!still_holds(thread))
			event_discard(thread);
		else if (!oldest ||
			 (thread->wish.kind == WISH_STEP && oldest->wish.kind != WISH_STEP))
			oldest = thread;
	}
	return oldest;
}

void event_accept(struct thread *thread)
{
	if (thread->state != THREAD_GONE) {
		thread->reported = thread->event;
		thread_set_wish(thread, (struct wish){ .kind = WISH_STOP });
	}
	event_discard(thread);
}
