#include "server/process/resume.h"

#include <sys/ptrace.h>

#include "server/process/event_queue.h"
#include "server/process/hit.h"
#include "server/process/hold.h"
#include "server/process/schedlock.h"
#include "server/process/step.h"
#include "server/process/throttle.h"
#include "server/ptrace/moved_call.h"
#include "server/ptrace/seccomp.h"

static bool stops_at_syscalls(struct thread *thread, enum motion_kind kind)
{
	bool is_watched = syscall_catches_any(&thread->process->catches) ||
			  space_watches_syscalls(thread_space(thread)) ||
			  thread_is_leak_checker(thread) ||
			  seccomp_needs_syscall_stops(&thread->tracee);

	if (kind == MOTION_ENGINE)
		return thread->engine->runs_in_place &&
		       (thread->engine->watches_syscalls || is_watched);
	return kind == MOTION_SYSCALL ||
	       (kind == MOTION_RUN &&
		(is_watched || lost_argument_is_watching(&thread->restart.lost)));
}

static bool needs_traps(const struct thread *thread)
{
	if (thread->tracee.state >= TRACEE_EXITING)
		return false;
	return !thread->engine || !thread->engine->needs_no_traps ||
	       (tracee_is_running(&thread->tracee) && thread->motion.kind == MOTION_RUN);
}

/* A trap that is left in the code would kill the program if the stub were to die. */
static void choose_traps(struct thread *thread)
{
	struct space *space = thread_space(thread);
	bool uses_traps = needs_traps(thread);

	if (uses_traps != space->has_no_traps)
		return;
	for (struct tracee *each = space->memory.tracees; each && !uses_traps; each = each->next)
		if (needs_traps(thread_of(each)))
			return;
	breakpoints_use_traps(space, uses_traps);
}

static void move(struct thread *thread, enum motion_kind kind)
{
	struct sigtrap_action *action = &thread->process->sigtrap;
	struct tracee *tracee = &thread->tracee;
	int request = PTRACE_CONT, signal = tracee->signal;
	bool interrupts = kind == MOTION_DELIVER;
	uint64_t deadline;

	choose_traps(thread);
	thread->motion.kind = kind;
	if (kind == MOTION_STEP)
		request = PTRACE_SINGLESTEP;
	else if (stops_at_syscalls(thread, kind))
		request = PTRACE_SYSCALL;
	if (kind == MOTION_STEP || kind == MOTION_EXCLUSIVE)
		sigtrap_prepare_step(action, &thread->sigtrap, tracee);
	else
		sigtrap_prepare_run(action, &thread->sigtrap, tracee,
				    request != PTRACE_CONT || kind == MOTION_DELIVER);
	if (!thread_is_stopped(thread))
		return;
	if ((deadline = restart_prepare(&thread->restart, tracee)))
		thread_interrupt_at(thread, deadline);
	if (thread_throttle(thread) &&
	    (deadline = throttle_prepare(thread_throttle(thread), tracee, kind)))
		thread_interrupt_at(thread, deadline);
	if (moved_call_prepare(tracee, signal)) {
		request = PTRACE_SYSCALL;
		interrupts = signal != 0;
	}
	tracee->signal = 0;
	if (tracee->memory->running == 0)
		breakpoints_purge(thread_space(thread));
	debug_registers_update(&thread->debug_registers, tracee);
	if (kind != MOTION_EXCLUSIVE)
		step_breakpoints_set(&thread->debug_registers, tracee, NULL, 0);
	/* The kernel takes the interrupt after it has built the handler's frame, so nothing runs.
	 */
	(interrupts ? tracee_resume_interrupted : tracee_resume)(tracee, request, signal);
}

void resume_past_syscall_stop(struct thread *thread)
{
	move(thread, thread->motion.kind);
}

/* Whether the instruction at the PC is the next thing that the thread does. */
static bool is_at_instruction(struct thread *thread)
{
	return !thread->tracee.signal && !tracee_is_stopped_in_syscall(&thread->tracee) &&
	       !thread_will_restart_syscall(thread);
}

static bool may_run_freely(struct thread *thread)
{
	if (thread->reports.steps || restart_is_pending(&thread->restart, &thread->tracee))
		return false;
	return thread->resume.kind == RESUME_CONTINUE ||
	       (is_at_instruction(thread) &&
		range_step_may_run(&thread->range_step, &thread->tracee, thread->resume.range));
}

/* Gets past a breakpoint with no second stop, and with the other threads left running. */
static bool run_past(struct thread *thread, struct breakpoint *obstacle)
{
	struct engine *engine = thread->engine;

	/* A step must end in the program's own code. */
	if (thread->resume.kind != RESUME_CONTINUE || thread->reports.steps ||
	    thread_space(thread)->schedlock == thread)
		return false;
	/* A recorder would see the addresses of a displaced copy. */
	if (engine ? !engine->step_over || !engine->step_over(engine, thread)
		   : thread->recorder ||
			     !step_over_displace(&thread->step_over, &thread->tracee, obstacle))
		return false;
	move(thread, engine ? MOTION_ENGINE : MOTION_RUN);
	return true;
}

static enum entry enter(struct thread *thread, bool may_run)
{
	struct tracee *tracee = &thread->tracee;

	if (tracee->signal && tracee->state != TRACEE_SIGNAL_STOP) {
		tracee_send_signal(tracee, tracee->signal);
		tracee->signal = 0;
	}
	if (!thread->engine)
		return may_run ? ENTRY_RUN : ENTRY_STEP;
	return thread->engine->enter(thread->engine, thread,
				     may_run && !tracee->signal &&
					     !tracee_is_stopped_in_syscall(tracee));
}

/* For a thread that is about to step. With no trap in memory, it would pass a breakpoint unseen. */
static bool hit_without_trap(struct thread *thread)
{
	struct space *space = thread_space(thread);

	choose_traps(thread);
	if (!space->has_no_traps || !is_at_instruction(thread) ||
	    !breakpoint_is_wanted(breakpoint_find(space, thread_pc(thread))))
		return false;
	hit_breakpoint(thread);
	thread_reconsider(thread);
	return true;
}

static void resume(struct thread *thread)
{
	struct breakpoint *obstacle = NULL;
	enum entry entry;

	if (thread_suspends_siblings(thread) && !schedlock_acquire(thread))
		return;
	if (step_over_address(&thread->step_over) && is_at_instruction(thread))
		obstacle = step_over_obstacle(&thread->step_over, &thread->tracee);
	if (obstacle && (run_past(thread, obstacle) || !schedlock_acquire(thread)))
		return;
	entry = enter(thread, !obstacle && may_run_freely(thread));
	if (entry == ENTRY_WAIT || !thread_is_stopped(thread))
		return;
	if (entry != ENTRY_RUN && !obstacle && hit_without_trap(thread))
		return;
	if (obstacle && step_over_lift(&thread->step_over, &thread->tracee, obstacle) < 0) {
		thread_request_stop(thread, SIGTRAP);
		return;
	}
	/* Before an exclusive step sets its step breakpoints, which this would remove. */
	debug_registers_update(&thread->debug_registers, &thread->tracee);
	if (entry == ENTRY_RUN)
		move(thread, thread->engine ? MOTION_ENGINE : MOTION_RUN);
	else
		move(thread, step_plan(thread));
	if (!obstacle && entry != ENTRY_STEP_ALONE && !tracee_is_vforking(&thread->tracee))
		schedlock_release(thread);
}

static bool must_stay_stopped(const struct thread *thread)
{
	const struct thread *locker = thread_space(thread)->schedlock;

	return thread->resume.kind == RESUME_STOP || thread->event.kind != EVENT_NONE ||
	       (locker && locker != thread) || holds_cover(thread);
}

void resume_reconsider(struct thread *thread)
{
	if (!thread_is_stopped(thread)) {
		if (thread->stop_request.is_pending || must_stay_stopped(thread))
			tracee_interrupt(&thread->tracee);
		return;
	}
	if (thread->stop_request.is_pending && thread->event.kind == EVENT_NONE)
		event_post(thread, (struct event){ .kind = EVENT_SIGNAL,
						   .value = thread->stop_request.signal,
						   .is_requested = true });
	if (must_stay_stopped(thread)) {
		if (!tracee_is_vforking(&thread->tracee))
			schedlock_release(thread);
	} else if (thread->tracee.state == TRACEE_GROUP_STOP) {
		thread->motion.kind = MOTION_RUN;
		tracee_resume(&thread->tracee, PTRACE_LISTEN, 0);
	} else {
		resume(thread);
	}
}
