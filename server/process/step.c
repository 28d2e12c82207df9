#include "server/process/step.h"

#include "server/process/registers.h"
#include "server/process/route.h"
#include "server/process/tracer.h"
#include "server/process/waypoint.h"

void step_decode(struct space *space, addr_t address, struct step *step)
{
	size_t size = space_read_some(space, address, step->code, sizeof(step->code));

	step->is_known =
		space->arch->decode && space->arch->decode(step->code, size, address, &step->insn);
	if (!step->is_known)
		step->insn = (struct insn){ .address = address };
}

static enum motion plan_instruction(struct thread *thread)
{
	thread->step_sp = thread_sp(thread);
	step_decode(thread_space(thread), thread_pc(thread), &thread->step);
	if (thread->step.insn.loads_exclusive && route_plan_exclusive(thread))
		return MOTION_ROUTE;
	thread->step_is_pending = true;
	return thread->step.insn.kind == INSN_SYSCALL ? MOTION_SYSCALL : MOTION_STEP;
}

enum motion step_plan(struct thread *thread, bool may_leap)
{
	thread->step_sp = thread_sp(thread);
	thread->step.insn.address = thread_pc(thread);
	if (thread->signal)
		return MOTION_DELIVER;
	if (thread->in_syscall || thread_will_restart_syscall(thread))
		return MOTION_SYSCALL;
	return may_leap && route_plan_leap(thread) ? MOTION_ROUTE : plan_instruction(thread);
}

static void clear_pushed_trap_flag(struct thread *thread)
{
	addr_t second_byte = thread_sp(thread) + 1;
	uint8_t byte;

	if (space_read(thread_space(thread), second_byte, &byte, 1) == 0) {
		byte &= (uint8_t)~1;
		space_write_raw(thread_space(thread), second_byte, &byte, 1);
	}
}

void step_retire(struct thread *thread, const struct step *step)
{
	if (step->insn.pushes_flags)
		clear_pushed_trap_flag(thread);
	if (thread->passing.pc == step->insn.address)
		thread->passing.pc = 0;
	if (thread->engine)
		thread->engine->retire(thread->engine, thread, step);
}

static bool has_moved(struct thread *thread)
{
	return thread_pc(thread) != thread->step.insn.address ||
	       thread_sp(thread) != thread->step_sp;
}

/*
 * On AArch64 an interrupt can come between an instruction and its trap. The next step then traps
 * with nothing run.
 */
static bool finish_instruction(struct thread *thread, const struct stop *stop)
{
	const struct insn *insn = &thread->step.insn;
	bool may_stay = insn->kind != INSN_PLAIN || !thread->step.is_known;

	if (has_moved(thread) || (stop->kind == STOP_STEP && may_stay))
		step_retire(thread, &thread->step);
	return stop->kind == STOP_STEP;
}

bool step_finish(struct thread *thread, const struct stop *stop)
{
	bool was_pending = thread->step_is_pending;

	thread->step_is_pending = false;
	switch (thread->motion) {
	case MOTION_STEP:
		return finish_instruction(thread, stop);
	case MOTION_ROUTE:
		return route_finish(thread) && stop->kind == STOP_NONE;
	case MOTION_SYSCALL:
		if (stop->kind == STOP_SYSCALL && was_pending)
			step_retire(thread, &thread->step);
		return stop->kind == STOP_SYSCALL && !thread->in_syscall &&
		       !thread_will_restart_syscall(thread);
	case MOTION_DELIVER:
		return has_moved(thread);
	default:
		return false;
	}
}
