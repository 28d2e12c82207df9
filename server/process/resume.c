#include "server/process/resume.h"

#include <sys/ptrace.h>

#include "server/process/breakpoint.h"
#include "server/process/fence.h"
#include "server/process/registers.h"
#include "server/process/step.h"
#include "server/process/tracer.h"
#include "server/process/watchpoint.h"
#include "server/process/waypoint.h"

/* A failure means that the thread was killed, and its status is then on the way. */
void resume_now(struct thread *thread, int request, int signal)
{
	registers_flush(thread);
	registers_forget(thread);
	thread_ptrace(thread->tid, request, 0, (uintptr_t)signal);
	if (request == PTRACE_CONT)
		thread->in_syscall = false;
	thread_set_state(thread, thread->in_vfork ? THREAD_VFORKING : THREAD_RUNNING);
}

static bool sees_syscalls(struct thread *thread)
{
	return thread->process->caught_syscalls.any || thread_space(thread)->observer;
}

static bool stops_at_syscalls(struct thread *thread, enum motion motion)
{
	if (motion == MOTION_ENGINE && thread->engine->runs_in_place)
		return thread->engine->watches_syscalls || sees_syscalls(thread);
	return motion == MOTION_SYSCALL ||
	       (motion == MOTION_RUN && (sees_syscalls(thread) || sigtrap_is_watched(thread)));
}

static void move(struct thread *thread, enum motion motion)
{
	int request = PTRACE_CONT, signal = thread->signal;

	thread->motion = motion;
	if (motion == MOTION_STEP)
		request = PTRACE_SINGLESTEP;
	else if (stops_at_syscalls(thread, motion))
		request = PTRACE_SYSCALL;
	sigtrap_prepare(thread, request != PTRACE_CONT || motion == MOTION_DELIVER);
	if (thread->state != THREAD_STOPPED)
		return;
	thread->signal = 0;
	watchpoints_install(thread);
	if (motion != MOTION_ROUTE)
		waypoints_remove_all(thread);
	/* The kernel takes this up after it has built the handler's frame, so nothing runs. */
	if (motion == MOTION_DELIVER)
		thread_ptrace(thread->tid, PTRACE_INTERRUPT, 0, 0);
	resume_now(thread, request, signal);
}

void resume_past_syscall_stop(struct thread *thread, bool interrupts)
{
	if (!interrupts) {
		move(thread, thread->motion);
		return;
	}
	thread_ptrace(thread->tid, PTRACE_INTERRUPT, 0, 0);
	resume_now(thread, PTRACE_SYSCALL, 0);
	thread->is_interrupting = true;
}

/* The breakpoint that the thread has dealt with and has yet to get past, if any. */
static struct breakpoint *breakpoint_in_the_way(struct thread *thread)
{
	struct breakpoint *breakpoint;

	if (!thread->passing.pc || thread->signal || thread->in_syscall ||
	    thread->passing.pc != thread_pc(thread) || thread_will_restart_syscall(thread))
		return NULL;
	breakpoint = breakpoint_find(thread_space(thread), thread->passing.pc);
	if (!breakpoint_is_wanted(breakpoint)) {
		thread->passing.pc = 0;
		return NULL;
	}
	/* A client that resumes at its own breakpoint expects it to be hit. */
	return breakpoint->for_client && !thread->passing.client_is_done ? NULL : breakpoint;
}

static bool may_run_freely(struct thread *thread)
{
	if (thread->reports_steps || (thread->in_signal_stop && sigtrap_watches_delivery(thread)))
		return false;
	return thread->wish.kind == WISH_RUN || fence_admits(thread);
}

/* Gets past a breakpoint with no second stop, and with the other threads left running. */
static bool run_past(struct thread *thread, struct breakpoint *obstacle)
{
	struct engine *engine = thread->engine;

	/* A step must end in the program's own code. */
	if (thread->wish.kind != WISH_RUN || thread->reports_steps ||
	    thread_space(thread)->claimant == thread)
		return false;
	/* A recorder would see a detour's addresses. */
	if (engine ? !engine->pass || !engine->pass(engine, thread)
		   : thread->recorder || !detour_enter(thread, obstacle))
		return false;
	move(thread, engine ? MOTION_ENGINE : MOTION_RUN);
	return true;
}

static void resume(struct thread *thread)
{
	struct breakpoint *obstacle = breakpoint_in_the_way(thread);
	struct engine *engine = thread->engine;
	bool may_run = !obstacle && may_run_freely(thread), may_leap = false;

	if (obstacle && run_past(thread, obstacle))
		return;
	if (obstacle && !space_claim(thread))
		return;
	if (thread->signal && !thread->in_signal_stop) {
		thread_send_signal(thread, thread->signal);
		thread->signal = 0;
	}
	if (engine) {
		enum entry entry = engine->enter(engine, thread,
						 may_run && !thread->signal && !thread->in_syscall);

		if (entry == ENTRY_WAIT || thread->state != THREAD_STOPPED)
			return;
		may_run = entry == ENTRY_RUN;
		may_leap = entry == ENTRY_LEAP;
	}
	if (obstacle) {
		breakpoint_lift(thread_space(thread), obstacle);
		thread->is_stepping_over = true;
	}
	/* Before any waypoints are set, which it would undo. */
	watchpoints_install(thread);
	if (may_run)
		move(thread, engine ? MOTION_ENGINE : MOTION_RUN);
	else
		move(thread, step_plan(thread, may_leap));
	if (!obstacle && !thread->in_vfork && !thread->keeps_claim)
		space_release_claim(thread);
}

static bool is_held(const struct thread *thread)
{
	const struct thread *claimant = thread_space(thread)->claimant;

	return thread->wish.kind == WISH_STOP || thread->tracer->holds > 0 ||
	       thread->event.kind != EVENT_NONE || (claimant && claimant != thread);
}

static void let_others_go_first(struct thread *thread)
{
	if (!space_claim(thread))
		return;
	thread->goes_last = false;
	space_release_claim(thread);
	DL_DELETE2(thread->tracer->due, thread, previous_due, next_due);
	DL_APPEND2(thread->tracer->due, thread, previous_due, next_due);
}

static void post_exec_return(struct thread *thread)
{
	thread->owes_exec_return = false;
	if (syscall_set_has(&thread->process->caught_syscalls, thread->syscall_number))
		event_post(thread, (struct event){ .kind = EVENT_SYSCALL_RETURN,
						   .value = (int)thread->syscall_number });
}

void resume_towards_wish(struct thread *thread)
{
	if (thread->state == THREAD_RUNNING && (thread->owes_stop || is_held(thread)))
		thread_interrupt(thread);
	if (thread->state != THREAD_STOPPED)
		return;
	if (thread->owes_stop && thread->event.kind == EVENT_NONE)
		event_post(thread, (struct event){ .kind = EVENT_SIGNAL,
						   .value = thread->owed_signal,
						   .is_requested = true });
	if (thread->owes_exec_return && !is_held(thread))
		post_exec_return(thread);
	if (is_held(thread)) {
		if (!thread->in_vfork)
			space_release_claim(thread);
	} else if (thread->goes_last) {
		let_others_go_first(thread);
	} else if (thread->in_group_stop) {
		thread->motion = MOTION_RUN;
		resume_now(thread, PTRACE_LISTEN, 0);
	} else {
		resume(thread);
	}
}
