#include "server/process/detach.h"

#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/process/breakpoint.h"
#include "server/process/registers.h"
#include "server/process/tracer.h"
#include "server/process/watchpoint.h"

/* A signal that stopped the thread is the program's, whether or not the client has seen it. */
static int parting_signal(struct thread *thread)
{
	const struct event *event = thread->event.kind ? &thread->event : &thread->reported;

	if (thread->signal)
		return thread->signal;
	if (event->kind != EVENT_SIGNAL || event->is_requested || !thread->in_signal_stop)
		return 0;
	if (event == &thread->reported &&
	    (thread->tracer->policy.suppressed_signals & signal_bit(event->value)))
		return 0;
	return event->value;
}

void detach_in_effect(struct thread *thread)
{
	thread->signal = parting_signal(thread);
	event_discard(thread);
	thread_set_wish(thread, (struct wish){ .kind = WISH_RUN });
}

static void let_go(struct thread *thread)
{
	int signal = parting_signal(thread);

	hook_call(&thread->tracer->hooks.thread_leaving, thread);
	sigtrap_restore(thread);
	watchpoints_uninstall(thread);
	registers_flush(thread);
	if (signal && !thread->in_signal_stop) {
		syscall(SYS_tkill, thread->tid, signal);
		signal = 0;
	}
	/* On failure it has just been killed; the waiter reaps it as a stranger. */
	thread_ptrace(thread->tid, PTRACE_DETACH, 0, (uintptr_t)signal);
	thread_destroy(thread, NULL);
}

static void let_stopped_threads_go(struct process *process)
{
	struct thread *thread, *next;
	bool has_straggler = false;

	DL_FOREACH_SAFE(process->threads, thread, next) {
		if (thread->state == THREAD_STOPPED)
			let_go(thread);
		else
			has_straggler |= thread->state != THREAD_EXITING;
	}
	if (!has_straggler)
		process_destroy(process, NULL);
}

void detach_straggler(struct thread *thread)
{
	if (!thread->process->is_being_killed)
		let_stopped_threads_go(thread->process);
}

static struct process *unannounced_child(struct thread *thread)
{
	if (thread->event.kind != EVENT_FORK && thread->event.kind != EVENT_VFORK)
		return NULL;
	return process_find(thread->tracer, thread->event.value);
}

void detach_unannounced_child(struct thread *thread)
{
	struct process *child = unannounced_child(thread);

	if (!child)
		return;
	detach_child(child, thread);
	event_discard(thread);
}

static void release_threads(struct process *process)
{
	struct thread *thread;

	process->is_leaving = true;
	DL_FOREACH(process->threads, thread) {
		detach_unannounced_child(thread);
		thread_set_wish(thread, (struct wish){ .kind = WISH_STOP });
		hook_call(&thread->tracer->hooks.thread_leaving, thread);
	}
	if (process->space->observer)
		process->space->observer->leave(process->space->observer);
}

/*
 * A vfork child runs in its parent's memory. The breakpoints stay out, and the parent's siblings
 * stopped, until the parent hears that the child has let go.
 */
void detach_child(struct process *child, struct thread *parent)
{
	release_threads(child);
	if (parent && child->space == thread_space(parent)) {
		if (child->space->claimant)
			space_release_claim(child->space->claimant);
		if (breakpoint_next_wanted(child->space, range_at(0, UINT64_MAX)) != UINT64_MAX)
			space_claim(parent);
		if (child->space->claimant)
			breakpoints_lift_all(child->space);
	} else {
		breakpoints_lift_all(child->space);
		detours_erase(child->space, child->space);
	}
	let_stopped_threads_go(child);
}

void detach_survivors(struct process *process)
{
	struct thread *thread;

	if (process->is_being_killed)
		return;
	process->is_leaving = true;
	if (process->space->references == 1)
		breakpoints_lift_all(process->space);
	DL_FOREACH(process->threads, thread) {
		detach_unannounced_child(thread);
		thread_set_wish(thread, (struct wish){ .kind = WISH_STOP });
	}
	let_stopped_threads_go(process);
}

static struct thread *find_vfork_parent(struct process *child)
{
	struct thread *thread, *next;

	if (child->space->references > 1)
		HASH_ITER(hh, child->tracer->threads, thread, next)
			if (thread->in_vfork && thread->process != child &&
			    thread_space(thread) == child->space)
				return thread;
	return NULL;
}

static bool has_housemate(const struct process *process)
{
	const struct process *other;

	DL_FOREACH(process->tracer->processes, other)
		if (other != process && other->space == process->space && !other->is_leaving)
			return true;
	return false;
}

void detach_process(struct process *process)
{
	struct thread *parent = find_vfork_parent(process);

	release_threads(process);
	if (parent || !has_housemate(process))
		detach_child(process, parent);
	else
		let_stopped_threads_go(process); /* its vfork child keeps the breakpoints */
}

void detach_by_killing(struct process *process)
{
	struct tracer *tracer = process->tracer;
	pid_t pid = process->pid;
	struct thread *thread;
	ARRAY(pid_t) children = { 0 };

	process->is_leaving = process->is_being_killed = true;
	DL_FOREACH(process->threads, thread) {
		if (unannounced_child(thread) && array_push(&children, thread->event.value))
			event_discard(thread);
		kill(thread->tid, SIGKILL);
	}
	while (process_find(tracer, pid) && tracer_collect_one(tracer))
		continue;
	array_for_each(child, &children)
		if ((process = process_find(tracer, *child)))
			detach_by_killing(process);
	array_free(&children);
}
