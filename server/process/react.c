#include "server/process/react.h"

#include <sys/ptrace.h>

#include "server/process/breakpoint.h"
#include "server/process/detach.h"
#include "server/process/family.h"
#include "server/process/fence.h"
#include "server/process/hit.h"
#include "server/process/loss.h"
#include "server/process/registers.h"
#include "server/process/resume.h"
#include "server/process/step.h"
#include "server/process/tracer.h"
#include "server/process/watchpoint.h"

static void post(struct thread *thread, enum event_kind kind, int value)
{
	event_post(thread, (struct event){ .kind = kind, .value = value });
}

/*
 * The kernel reports an interrupt ahead of a trap or fault that has already happened, so the
 * registers would show, say, a PC in the middle of a breakpoint.
 */
static bool has_unreported_fault(struct thread *thread)
{
	struct __ptrace_peeksiginfo_args which = { .nr = 1 };
	siginfo_t info;
	uint64_t blocked;

	for (; ptrace(PTRACE_PEEKSIGINFO, thread->tid, &which, &info) == 1; which.off++)
		if (siginfo_is_fault(&info))
			return thread_get_blocked(thread, &blocked) == 0 &&
			       !(blocked & signal_bit(info.si_signo));
	return false;
}

/* Whether the trap came from a breakpoint of ours, even one that has been removed since. */
static bool is_our_breakpoint(struct thread *thread, addr_t address)
{
	struct space *space = thread_space(thread);
	const struct breakpoint *breakpoint = breakpoint_find(space, address);
	uint8_t code[ARCH_MAX_BREAKPOINT_SIZE];
	size_t size = space->arch->breakpoint_size;

	if (!breakpoint || (thread->is_stepping_over && address == thread->step.insn.address))
		return false;
	return breakpoint->is_planted || space_read(space, address, code, size) < 0 ||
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

	if (thread_get_siginfo(thread, &info) < 0) {
		stop->kind = STOP_NONE;
	} else if (info.si_code == SI_KERNEL || info.si_code == TRAP_BRKPT) {
		take_for_breakpoint(thread, stop);
	} else if (info.si_code <= 0) {
		/* The kernel merges a trap into a SIGTRAP that is already pending. */
		if (sigtrap_came_out_early(thread) && take_for_breakpoint(thread, stop))
			thread->sigtrap.is_withheld = true;
	} else if (info.si_code == TRAP_TRACE || info.si_code == TRAP_HWBKPT) {
		int watch = watchpoint_find_hit(thread, (uintptr_t)info.si_addr);

		if (watch >= 0)
			*stop = (struct stop){ stop->tid, STOP_WATCH, watch };
		else if (thread->motion == MOTION_STEP && info.si_code == TRAP_TRACE)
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

	return thread_get_siginfo(thread, &info) == 0 &&
	       (info.si_code == SI_KERNEL || info.si_code == TRAP_BRKPT) &&
	       space_read(thread_space(thread), thread_pc(thread) - arch->breakpoint_pc_offset,
			  code, arch->breakpoint_size) == 0 &&
	       memcmp(code, arch->breakpoint, arch->breakpoint_size) == 0;
}

static bool passes_unreported(struct thread *thread, int signal)
{
	/* A client that steps wants to know, so that it can step over the handler. */
	if (!(thread->tracer->policy.passed_signals & signal_bit(signal)) ||
	    thread->wish.kind == WISH_STEP)
		return false;
	if (thread->process->caught_syscalls.losses && loss_is_fatal_signal(thread, signal))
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

	hit_note_signal(thread);
	if ((thread->sent_signals & bit) || passes_unreported(thread, signal)) {
		thread->sent_signals &= ~bit;
		thread_queue_signal(thread, signal);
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
		thread->in_group_stop = true;
	else if (!was_asked)
		post(thread, EVENT_SIGNAL, signal);
}

static void on_syscall(struct thread *thread)
{
	struct space_observer *observer = thread_space(thread)->observer;
	struct syscall_call call;

	if (thread->in_syscall) {
		call = thread_syscall(thread);
		thread->syscall_number = call.number;
		sigtrap_note_syscall(thread, &call);
	} else if (observer) {
		call = thread_syscall(thread);
		observer->syscall_done(observer, thread, &call);
	}
	/* sigreturn wipes the number from the registers, so the one from the entry is used. */
	if (thread->process->caught_syscalls.losses)
		loss_on_syscall(thread);
	else if (syscall_set_has(&thread->process->caught_syscalls, thread->syscall_number))
		post(thread, thread->in_syscall ? EVENT_SYSCALL_ENTRY : EVENT_SYSCALL_RETURN,
		     (int)thread->syscall_number);
}

static void on_step_done(struct thread *thread)
{
	if (thread->reports_steps)
		hook_call(&thread->tracer->hooks.stepped, thread);
	if (thread->wish.kind != WISH_STEP || thread->event.kind != EVENT_NONE)
		return;
	if (!range_contains(thread->wish.range, thread_pc(thread)))
		post(thread, EVENT_STEP, SIGTRAP);
	else if (thread->motion != MOTION_ROUTE &&
		 (thread->step.insn.kind >= INSN_CALL || thread->motion != MOTION_STEP))
		fence_remove(thread); /* it may have come to code that the fence does not enclose */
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
		family_on_birth(thread, stop->kind);
		break;
	case STOP_VFORK_DONE:
		family_on_vfork_done(thread);
		break;
	default:
		break;
	}
}

static void note_stopped(struct thread *thread, const struct stop *stop)
{
	thread_set_state(thread, THREAD_STOPPED);
	thread_reconsider(thread);
	thread->is_interrupting = thread->in_group_stop = false;
	thread->in_signal_stop = stop->kind == STOP_SIGNAL;
	if (stop->kind == STOP_SYSCALL)
		thread->in_syscall = !thread->in_syscall;
	else
		thread->in_syscall = stop->kind >= STOP_CLONE;
}

/* Some blocking calls fail with EINTR at any stop, although no handler runs. */
static void hide_interruption(struct thread *thread)
{
	const void *general = registers_view(thread, REGSET_GENERAL);

	if (general && thread_arch(thread)->undo_interruption((void *)general))
		registers_edit(thread, REGSET_GENERAL);
}

/*
 * Where system-call stops hide registers, the thread goes on from the end of a call to an interrupt
 * stop, which comes before it runs anything and stands in for it. True while it is on the way.
 */
static bool surface(struct thread *thread, struct stop *stop)
{
	if (thread->is_surfacing) {
		thread->is_surfacing = false;
		if (stop->kind == STOP_INTERRUPT)
			stop->kind = STOP_SYSCALL;
	} else if (stop->kind == STOP_SYSCALL && thread->in_syscall &&
		   thread_arch(thread)->syscall_stops_hide_state &&
		   (thread->motion != MOTION_RUN || thread->process->caught_syscalls.any)) {
		thread_ptrace(thread->tid, PTRACE_INTERRUPT, 0, 0);
		resume_now(thread, PTRACE_SYSCALL, 0);
		thread->is_surfacing = true;
	}
	return thread->is_surfacing;
}

/* A client that found a thread halfway into a call, and called a function, would lose the call. */
static bool is_passing_through(const struct thread *thread, const struct stop *stop)
{
	if (stop->kind != STOP_SYSCALL || thread->event.kind != EVENT_NONE || thread->goes_last ||
	    thread->process->is_leaving)
		return false;
	if (thread->motion == MOTION_SYSCALL)
		return thread->in_syscall && thread_arch(thread)->syscall_stops_hide_state;
	return thread->motion == MOTION_RUN &&
	       (thread->in_syscall || !thread_space(thread)->observer);
}

void react_to_stop(struct thread *thread, struct stop *stop)
{
	bool was_asked = thread->is_interrupting || thread->motion == MOTION_DELIVER;
	bool is_pause = stop->kind == STOP_INTERRUPT || stop->kind == STOP_GROUP, stepped;
	bool is_trap = stop->kind == STOP_SIGNAL && stop->value == SIGTRAP;

	if (stop_is_death(stop)) {
		family_on_death(thread, stop);
		return;
	}
	if (stop->kind == STOP_EXEC) {
		family_on_exec(thread);
		return;
	}
	if (surface(thread, stop))
		return;
	note_stopped(thread, stop);
	if (is_pause && has_unreported_fault(thread)) {
		resume_now(thread, PTRACE_CONT, 0);
		thread->is_interrupting = true;
		return;
	}
	detour_leave(thread);
	if (is_trap)
		classify_trap(thread, stop);
	if (thread->motion == MOTION_ENGINE)
		thread->engine->settle(thread->engine, thread, stop);
	sigtrap_finish(thread, stop, is_trap && stop->kind != STOP_SIGNAL);
	if (is_pause || stop->kind == STOP_SIGNAL || (was_asked && stop->kind == STOP_SYSCALL))
		hide_interruption(thread);
	stepped = step_finish(thread, stop);
	if (thread->is_stepping_over)
		space_release_claim(thread);
	thread->is_stepping_over = false;
	if (thread->has_new_image) {
		family_finish_exec(thread);
	} else {
		act(thread, stop, was_asked);
		if (stepped)
			on_step_done(thread);
	}
	if (is_passing_through(thread, stop)) {
		resume_past_syscall_stop(thread, was_asked);
		return;
	}
	thread->motion = MOTION_RUN;
	if (thread->process->is_leaving)
		detach_straggler(thread);
}
