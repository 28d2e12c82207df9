#include "server/process/stop.h"

#include <sys/ptrace.h>

#include "server/process/detach.h"
#include "server/process/event_queue.h"
#include "server/process/hit.h"
#include "server/process/leak_checker.h"
#include "server/process/lifecycle.h"
#include "server/process/resume.h"
#include "server/process/schedlock.h"
#include "server/process/step.h"
#include "server/process/throttle.h"
#include "server/process/tracer.h"
#include "server/ptrace/moved_call.h"
#include "server/ptrace/rseq_area.h"
#include "server/ptrace/seccomp.h"
#include "server/ptrace/status.h"

static void post(struct thread *thread, enum event_kind kind, int value)
{
	event_post(thread, (struct event){ .kind = kind, .value = value });
}

/* Whether the trap came from a breakpoint of ours, even one that has been removed since. */
static bool is_our_breakpoint(struct thread *thread, addr_t address)
{
	struct space *space = thread_space(thread);
	const struct breakpoint *breakpoint = breakpoint_find(space, address);
	uint8_t code[ARCH_MAX_BREAKPOINT_SIZE];
	size_t size = space->arch->breakpoint_size;

	if (!breakpoint || step_over_has_lifted(&thread->step_over, address))
		return false;
	return breakpoint->is_inserted || space_read(space, address, code, size) < 0 ||
	       memcmp(code, space->arch->breakpoint, size) != 0;
}

static bool take_for_breakpoint(struct thread *thread, struct stop *stop)
{
	addr_t address = thread_pc(thread) - thread_arch(thread)->breakpoint_pc_offset;

	if (!is_our_breakpoint(thread, address))
		return false;
	thread_set_pc(thread, address);
	stop->kind = STOP_BREAKPOINT;
	return true;
}

static void classify_trap(struct thread *thread, struct stop *stop)
{
	siginfo_t info;

	if (tracee_get_siginfo(&thread->tracee, &info) < 0) {
		stop->kind = STOP_NONE;
	} else if (info.si_code == SI_KERNEL || info.si_code == TRAP_BRKPT) {
		take_for_breakpoint(thread, stop);
	} else if (info.si_code <= 0) {
		/* The kernel merges a trap into a SIGTRAP that is already pending. */
		if (thread->motion.kind == MOTION_RUN &&
		    sigtrap_was_unblocked(&thread->sigtrap, &thread->tracee) &&
		    take_for_breakpoint(thread, stop))
			thread->sigtrap.is_withheld = true;
	} else if (info.si_code == TRAP_TRACE || info.si_code == TRAP_HWBKPT) {
		int watch = debug_registers_find_hit(&thread->debug_registers, &thread->tracee,
						     (uintptr_t)info.si_addr);

		if (watch >= 0)
			*stop = (struct stop){ stop->tid, STOP_WATCH, watch };
		else if (thread->motion.kind == MOTION_STEP && info.si_code == TRAP_TRACE)
			stop->kind = STOP_STEP;
		else if (info.si_code == TRAP_HWBKPT)
			stop->kind = STOP_NONE;
	}
}

static bool is_program_breakpoint(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	uint8_t code[ARCH_MAX_BREAKPOINT_SIZE];
	siginfo_t info;

	return tracee_get_siginfo(&thread->tracee, &info) == 0 &&
	       (info.si_code == SI_KERNEL || info.si_code == TRAP_BRKPT) &&
	       space_read(thread_space(thread), thread_pc(thread) - arch->breakpoint_pc_offset,
			  code, arch->breakpoint_size) == 0 &&
	       memcmp(code, arch->breakpoint, arch->breakpoint_size) == 0;
}

static bool passes_unreported(struct thread *thread, int signal)
{
	/* A stepping client must hear of even a passed signal, to step over its handler. */
	if (!(thread->tracer->policy.passed_signals & signal_bit(signal)) ||
	    thread->resume.kind == RESUME_STEP)
		return false;
	if (thread->process->catches.losses && status_is_fatal_signal(thread->tracee.tid, signal))
		return false;
	/* GDB ends an inferior call at a breakpoint on the stack, which faults before it can trap.
	 */
	return signal != SIGSEGV ||
	       !breakpoint_is_for_client(thread_space(thread), thread_pc(thread));
}

static void on_signal(struct thread *thread, int signal)
{
	const struct tracer_policy *policy = &thread->tracer->policy;
	uint64_t bit = signal_bit(signal);

	step_over_note_signal(&thread->step_over, &thread->tracee);
	if (!(thread->tracee.sent_signals & bit))
		hooks_call(thread->tracer->hooks.signal_stop, thread);
	if (thread->event.kind == EVENT_SIGNAL && thread->event.value == signal &&
	    !thread->event.is_requested)
		return;
	if ((thread->tracee.sent_signals & bit) || thread_is_leak_checker(thread) ||
	    passes_unreported(thread, signal)) {
		thread->tracee.sent_signals &= ~bit;
		tracee_queue_signal(&thread->tracee, signal);
	} else if (signal == SIGTRAP && policy->rewinds_program_breakpoints &&
		   is_program_breakpoint(thread)) {
		thread_set_pc(thread,
			      thread_pc(thread) - thread_arch(thread)->breakpoint_pc_offset);
		post(thread, EVENT_PROGRAM_BREAKPOINT, SIGTRAP);
	} else {
		post(thread, EVENT_SIGNAL, signal);
	}
}

/* A stop signal that the client passes takes its full effect. Otherwise the client decides. */
static void on_group_stop(struct thread *thread, int signal, bool was_asked)
{
	if (thread->tracer->policy.passed_signals & signal_bit(signal))
		return;
	tracee_move(&thread->tracee, TRACEE_INTERRUPT_STOP);
	if (!was_asked)
		post(thread, EVENT_SIGNAL, signal);
}

/* sigreturn wipes its number from the registers, so the one from the entry is used. */
static void catch_syscall(struct thread *thread)
{
	long number = thread->tracee.syscall.number;
	bool is_entry = thread->tracee.state == TRACEE_SYSCALL_ENTRY_STOP;

	if (syscall_catches_has(&thread->process->catches, number))
		post(thread, is_entry ? EVENT_SYSCALL_ENTRY : EVENT_SYSCALL_RETURN, (int)number);
}

static void on_syscall(struct thread *thread)
{
	struct tracee *tracee = &thread->tracee;
	struct syscall_call call = tracee_syscall(tracee);

	if (tracee->state == TRACEE_SYSCALL_ENTRY_STOP) {
		sigtrap_note_syscall(&thread->process->sigtrap, tracee);
		seccomp_note_entry(tracee);
	} else {
		rseq_note_exit(tracee);
		space_notify(thread_space(thread), syscall_done, thread, &call);
	}
	leak_checker_note_syscall(thread);
	catch_syscall(thread);
	hooks_call(thread->tracer->hooks.syscall_stop, thread);
}

static void on_step_done(struct thread *thread)
{
	if (thread->reports.steps)
		hooks_call(thread->tracer->hooks.stepped, thread);
	if (thread->resume.kind != RESUME_STEP || thread->event.kind != EVENT_NONE)
		return;
	if (!range_contains(thread->resume.range, thread_pc(thread)))
		post(thread, EVENT_STEP, SIGTRAP);
	else if (thread->motion.kind != MOTION_EXCLUSIVE &&
		 (thread->motion.step.insn.kind >= INSN_CALL || thread->motion.kind != MOTION_STEP))
		/*
		 * An indirect branch or a handler may have led to code whose exits have no
		 * breakpoints.
		 */
		range_step_end(&thread->range_step, thread_space(thread));
}

static void act(struct thread *thread, const struct stop *stop, bool was_asked)
{
	switch (stop->kind) {
	case STOP_SIGNAL:
		on_signal(thread, stop->value);
		break;
	case STOP_GROUP:
		on_group_stop(thread, stop->value, was_asked);
		break;
	case STOP_SYSCALL:
		on_syscall(thread);
		break;
	case STOP_BREAKPOINT:
		hit_breakpoint(thread);
		break;
	case STOP_WATCH:
		event_post(thread,
			   (struct event){
				   .kind = EVENT_WATCH,
				   .value = SIGTRAP,
				   .watch = thread_space(thread)->watches.items[stop->value] });
		break;
	case STOP_CLONE:
	case STOP_FORK:
	case STOP_VFORK:
		lifecycle_on_birth(thread, stop->kind);
		break;
	case STOP_VFORK_DONE:
		lifecycle_on_vfork_done(thread);
		break;
	case STOP_EXEC_DONE:
		lifecycle_finish_exec(thread);
		catch_syscall(thread);
		break;
	default:
		break;
	}
}

/* Gives the thread back the program's own state, and finds out what the stop really is. */
static void settle(struct thread *thread, struct stop *stop)
{
	bool is_trap = stop->kind == STOP_SIGNAL && stop->value == SIGTRAP;
	struct tracee *tracee = &thread->tracee;
	uint64_t entry_time = 0;

	step_over_leave_copy(&thread->step_over, tracee);
	if (is_trap)
		classify_trap(thread, stop);
	if (thread->motion.kind == MOTION_ENGINE) {
		thread->engine->settle(thread->engine, thread, stop);
		if (thread->engine->syscall_time)
			entry_time = thread->engine->syscall_time(thread->engine);
	}
	sigtrap_finish(&thread->process->sigtrap, &thread->sigtrap, tracee, stop,
		       is_trap && stop->kind != STOP_SIGNAL);
	if (thread_throttle(thread))
		throttle_note_stop(thread_throttle(thread), tracee, thread->motion.kind);
	restart_note_stop(&thread->restart, tracee, entry_time,
			  thread->motion.kind == MOTION_RUN && !is_trap);
}

/*
 * Whether the thread should go straight on from this system-call entry. If the client found it
 * stopped there and called a function, the system call would be lost.
 */
static bool is_passing_through(struct thread *thread, const struct stop *stop)
{
	bool is_entry = thread->tracee.state == TRACEE_SYSCALL_ENTRY_STOP;

	if (stop->kind != STOP_SYSCALL || thread->event.kind != EVENT_NONE ||
	    thread->process->is_leaving || !thread_is_stopped(thread))
		return false;
	if (thread->motion.kind == MOTION_SYSCALL)
		return is_entry && (thread_arch(thread)->syscall_stops_hide_state ||
				    restart_is_pending(&thread->restart, &thread->tracee));
	return thread->motion.kind == MOTION_RUN && is_entry;
}

static bool is_at_hook_point(struct thread *thread, const struct stop *stop)
{
	return thread_space(thread)->hook_points.count > 0 && stop->kind != STOP_SIGNAL &&
	       thread_is_stopped(thread) && !tracee_is_stopped_in_syscall(&thread->tracee) &&
	       space_has_hook_point(thread_space(thread), thread_pc(thread));
}

static void handle_live_stop(struct thread *thread, struct stop *stop, bool was_asked)
{
	bool has_stepped;

	thread->interrupt_time = 0;
	schedlock_note_stop(thread);
	settle(thread, stop);
	has_stepped = step_finish(thread, stop);
	if (step_over_finish_lift(&thread->step_over))
		schedlock_release(thread);
	act(thread, stop, was_asked);
	if (is_at_hook_point(thread, stop))
		hooks_call(thread->tracer->hooks.hook_point, thread);
	thread_reconsider(thread); /* after any new thread, which thus runs first */
	if (has_stepped)
		on_step_done(thread);
	if (thread->engine && thread->engine->stopped)
		thread->engine->stopped(thread->engine, thread, stop);
	if (!is_passing_through(thread, stop)) {
		thread->motion.kind = MOTION_RUN;
		if (thread->process->is_leaving)
			detach_stopped_threads(thread->process);
	} else if (was_asked) {
		tracee_resume_interrupted(&thread->tracee, PTRACE_SYSCALL, 0);
	} else {
		resume_past_syscall_stop(thread);
	}
}

/* The history of a call in a copy ends before it, until the kernel shows that it has been made. */
static bool take_stop(struct thread *thread, struct stop *stop)
{
	addr_t call = moved_call_note_stop(&thread->tracee, stop);

	if (call)
		step_retire_at(thread, call);
	return tracee_take_stop(&thread->tracee, stop);
}

void stop_handle(struct thread *thread, struct stop *stop)
{
	bool was_asked = thread->tracee.is_interrupting;

	if (stop_is_death(stop))
		lifecycle_on_death(thread, stop);
	else if (stop->kind == STOP_EXEC)
		lifecycle_on_exec(thread);
	else if (take_stop(thread, stop))
		handle_live_stop(thread, stop, was_asked);
}
