#include "server/process/tracer.h"

#include <errno.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/process/react.h"
#include "server/process/resume.h"

enum {
	SEARCHES_BEFORE_SWEEP = 8,
	THREADS_WORTH_A_SWEEP = 64,
	NANOSECONDS_PER_THREAD = 200, /* between searches, which take about a fifth of that */
};

static void note_stopped(struct tracer *tracer, pid_t tid)
{
	pid_t *lately = tracer->stopped_lately;
	size_t place = 0;

	while (place + 1 < COUNT_OF(tracer->stopped_lately) && lately[place] != tid)
		place++;
	memmove(lately + 1, lately, place * sizeof(*lately));
	lately[0] = tid;
}

static void dispatch(struct tracer *tracer, struct stop *stop)
{
	struct thread *thread = thread_find(tracer, stop->tid);

	note_stopped(tracer, stop->tid);
	if (thread)
		react_to_stop(thread, stop);
	else
		wait_park(&tracer->waiter, stop);
}

/*
 * A wait for any thread searches the list of them all, so taking a stop from each would need time
 * in the square of their number. A wait for one thread is direct.
 */
static void sweep(struct tracer *tracer, bool may_pause)
{
	struct thread *thread, *next;

	/* On a busy CPU, the threads need a turn to get to their stops. */
	if (may_pause)
		usleep((useconds_t)tracer->running);
	HASH_ITER(hh, tracer->threads, thread, next)
		if (thread->state == THREAD_RUNNING)
			wait_fetch(&tracer->waiter, thread->tid);
	tracer->searches = 0;
}

static bool collect_next(struct tracer *tracer, bool block)
{
	struct stop stop;

	if (!wait_has_deferred(&tracer->waiter) && ++tracer->searches > SEARCHES_BEFORE_SWEEP &&
	    tracer->running > THREADS_WORTH_A_SWEEP)
		sweep(tracer, block);
	if (!wait_next(&tracer->waiter, block, &stop)) {
		tracer->searches = 0;
		return false;
	}
	dispatch(tracer, &stop);
	return true;
}

void tracer_collect(struct tracer *tracer)
{
	while (collect_next(tracer, false))
		continue;
	tracer->owes_search = false;
	tracer->next_search =
		clock_now() + (uint64_t)NANOSECONDS_PER_THREAD * HASH_COUNT(tracer->threads);
}

/* Signals merge, so one may stand for more stops, most often of threads that keep stopping. */
void tracer_hear_of(struct tracer *tracer, pid_t tid)
{
	if (tid > 0)
		wait_fetch(&tracer->waiter, tid);
	tracer->owes_search = true;
	if (tracer->running <= THREADS_WORTH_A_SWEEP)
		return;
	for (size_t i = 0; i < COUNT_OF(tracer->stopped_lately); i++)
		if (tracer->stopped_lately[i] > 0 && tracer->stopped_lately[i] != tid)
			wait_fetch(&tracer->waiter, tracer->stopped_lately[i]);
}

/* The search for any others gets only a share of the time. */
void tracer_collect_heard(struct tracer *tracer)
{
	if (tracer->owes_search && clock_now() >= tracer->next_search)
		tracer_collect(tracer);
	while (wait_has_deferred(&tracer->waiter))
		collect_next(tracer, false);
}

bool tracer_has_work(const struct tracer *tracer)
{
	return tracer->owes_search || tracer->due || wait_has_deferred(&tracer->waiter);
}

bool tracer_collect_one(struct tracer *tracer)
{
	return collect_next(tracer, true);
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
