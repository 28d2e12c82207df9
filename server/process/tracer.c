#include "server/process/tracer.h"

#include <errno.h>

#include "server/process/react.h"
#include "server/process/resume.h"

static void dispatch(struct tracer *tracer, struct stop *stop)
{
	struct thread *thread = thread_find(tracer, stop->tid);

	if (thread)
		react_to_stop(thread, stop);
	else
		wait_park(&tracer->waiter, stop);
}

bool tracer_collect(struct tracer *tracer)
{
	struct stop stop;
	bool any = false;

	while (wait_next(&tracer->waiter, false, &stop)) {
		dispatch(tracer, &stop);
		any = true;
	}
	return any;
}

bool tracer_collect_one(struct tracer *tracer)
{
	struct stop stop;

	if (!wait_next(&tracer->waiter, true, &stop))
		return false;
	dispatch(tracer, &stop);
	return true;
}

void tracer_advance(struct tracer *tracer)
{
	struct thread *thread;

	while ((thread = tracer->due)) {
		DL_DELETE2(tracer->due, thread, previous_due, next_due);
		thread->previous_due = NULL;
		resume_towards_wish(thread);
	}
}

void tracer_hold(struct tracer *tracer)
{
	struct thread *thread, *next;

	tracer->holds++;
	if (tracer->running == 0)
		return;
	HASH_ITER(hh, tracer->threads, thread, next)
		thread_interrupt(thread);
	while (tracer->running > 0 && tracer_collect_one(tracer))
		tracer_advance(tracer);
}

void tracer_release(struct tracer *tracer)
{
	struct thread *thread, *next;

	if (--tracer->holds > 0 || tracer->resumed == 0)
		return;
	HASH_ITER(hh, tracer->threads, thread, next)
		thread_reconsider(thread);
}

bool tracer_expects_exit(const struct tracer *tracer)
{
	struct process *process;

	DL_FOREACH(tracer->processes, process) {
		struct thread *thread = process_live_thread(process);
		siginfo_t info;

		/* A stopped thread that ptrace no longer knows has been killed. */
		if (!thread || (thread->state == THREAD_STOPPED &&
				thread_get_siginfo(thread, &info) == -ESRCH))
			return true;
	}
	return false;
}
