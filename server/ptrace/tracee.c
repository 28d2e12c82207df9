#include "server/ptrace/tracee.h"

#include <assert.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/containers.h"
#include "server/ptrace/memory.h"
#include "server/ptrace/registers.h"

#define STATE(name) (1U << TRACEE_##name)
#define ANY_STOP (STATE(IN_VFORK) - STATE(SIGNAL_STOP))

/*
 * Where each state can lead. SIGKILL also leads from any state to TRACEE_EXITING, and an exec by a
 * sibling, which takes over the leader's id, from any to TRACEE_EVENT_STOP.
 */
static const unsigned moves[] = {
	[TRACEE_RUNNING] = ANY_STOP & ~STATE(SYSCALL_EXIT_STOP),
	[TRACEE_IN_SYSCALL] = ANY_STOP & ~STATE(SYSCALL_ENTRY_STOP),
	[TRACEE_IN_EXEC] = STATE(SYSCALL_EXIT_STOP) | STATE(INTERRUPT_STOP) | STATE(GROUP_STOP),
	[TRACEE_LEAVING_SYSCALL] = STATE(SYSCALL_EXIT_STOP) | STATE(GROUP_STOP),
	[TRACEE_SIGNAL_STOP] = STATE(RUNNING),
	[TRACEE_INTERRUPT_STOP] = STATE(RUNNING),
	[TRACEE_GROUP_STOP] = STATE(RUNNING) | STATE(INTERRUPT_STOP),
	[TRACEE_SYSCALL_EXIT_STOP] = STATE(RUNNING) | STATE(LEAVING_SYSCALL),
	[TRACEE_SYSCALL_ENTRY_STOP] = STATE(RUNNING) | STATE(IN_SYSCALL),
	[TRACEE_EVENT_STOP] = STATE(RUNNING) | STATE(IN_SYSCALL) | STATE(IN_EXEC),
	[TRACEE_VFORK_STOP] = STATE(IN_VFORK),
	[TRACEE_IN_VFORK] = 0,
	[TRACEE_EXITING] = STATE(GONE),
	[TRACEE_GONE] = 0,
};

static void count_running(struct tracee *tracee, int change)
{
	if (!tracee_is_running(tracee))
		return;
	tracee->waiter->running += change;
	tracee->memory->running += change;
}

void tracee_init(struct tracee *tracee, pid_t tid, struct waiter *waiter, struct memory *memory)
{
	*tracee = (struct tracee){
		.tid = tid, .is_interrupting = true, .waiter = waiter, .memory = memory
	};
	DL_APPEND(memory->tracees, tracee);
	count_running(tracee, 1);
}

void tracee_free(struct tracee *tracee)
{
	tracee_move(tracee, TRACEE_GONE);
	registers_free(tracee);
	DL_DELETE(tracee->memory->tracees, tracee);
	tracee->memory = NULL;
}

void tracee_move(struct tracee *tracee, enum tracee_state state)
{
	assert(tracee->state != TRACEE_GONE &&
	       ((moves[tracee->state] | STATE(EXITING) | STATE(EVENT_STOP)) & 1U << state));
	count_running(tracee, -1);
	tracee->state = state;
	count_running(tracee, 1);
	tracee->is_interrupting &= !tracee_is_stopped(tracee);
}

void tracee_set_memory(struct tracee *tracee, struct memory *memory)
{
	assert(!tracee_is_running(tracee));
	DL_DELETE(tracee->memory->tracees, tracee);
	tracee->memory = memory;
	DL_APPEND(memory->tracees, tracee);
}

static enum tracee_state state_at(const struct tracee *tracee, const struct stop *stop)
{
	switch (stop->kind) {
	case STOP_SIGNAL:
		return TRACEE_SIGNAL_STOP;
	case STOP_INTERRUPT:
		return TRACEE_INTERRUPT_STOP;
	case STOP_GROUP:
		return TRACEE_GROUP_STOP;
	case STOP_SYSCALL:
		return tracee->state == TRACEE_RUNNING ? TRACEE_SYSCALL_ENTRY_STOP
						       : TRACEE_SYSCALL_EXIT_STOP;
	case STOP_VFORK:
		return TRACEE_VFORK_STOP;
	default:
		return TRACEE_EVENT_STOP;
	}
}

void tracee_note_stop(struct tracee *tracee, const struct stop *stop)
{
	tracee_move(tracee, state_at(tracee, stop));
}

/* A failure means that the tracee was killed, and its wait status is then on the way. */
static void resume_into(struct tracee *tracee, enum tracee_state state, int request, int signal)
{
	registers_flush(tracee);
	registers_forget(tracee);
	ptrace_request(tracee->tid, request, 0, (uintptr_t)signal);
	tracee_move(tracee, state);
}

/*
 * The kernel reports an interrupt ahead of a trap or fault that has already happened, so the
 * registers would show, say, a PC in the middle of a breakpoint.
 */
static bool has_unreported_fault(struct tracee *tracee)
{
	struct __ptrace_peeksiginfo_args which = { .nr = 1 };
	siginfo_t info;
	uint64_t blocked;

	for (; ptrace(PTRACE_PEEKSIGINFO, tracee->tid, &which, &info) == 1; which.off++)
		if (siginfo_is_fault(&info))
			return tracee_get_blocked(tracee, &blocked) == 0 &&
			       !(blocked & signal_bit(info.si_signo));
	return false;
}

bool tracee_take_stop(struct tracee *tracee, struct stop *stop)
{
	enum tracee_state before = tracee->state;
	bool was_interrupting = tracee->is_interrupting;

	if (before == TRACEE_LEAVING_SYSCALL && stop->kind == STOP_INTERRUPT)
		stop->kind = STOP_SYSCALL;
	tracee_note_stop(tracee, stop);
	if (before == TRACEE_IN_EXEC) {
		stop->kind = STOP_EXEC_DONE;
	} else if (tracee->state == TRACEE_SYSCALL_ENTRY_STOP) {
		tracee->syscall = tracee_syscall(tracee);
	} else if (before == TRACEE_IN_SYSCALL && stop->kind == STOP_SYSCALL &&
		   tracee->arch->syscall_stops_hide_state) {
		ptrace_request(tracee->tid, PTRACE_INTERRUPT, 0, 0);
		resume_into(tracee, TRACEE_LEAVING_SYSCALL, PTRACE_SYSCALL, 0);
		tracee->is_interrupting = was_interrupting;
	} else if ((stop->kind == STOP_INTERRUPT || stop->kind == STOP_GROUP) &&
		   has_unreported_fault(tracee)) {
		tracee_resume(tracee, PTRACE_CONT, 0);
		tracee->is_interrupting = true;
	}
	return tracee_is_stopped(tracee);
}

void tracee_resume(struct tracee *tracee, int request, int signal)
{
	enum tracee_state state = TRACEE_RUNNING;

	if (tracee->state == TRACEE_VFORK_STOP)
		state = TRACEE_IN_VFORK;
	else if (request == PTRACE_SYSCALL && tracee_is_stopped_in_syscall(tracee))
		state = TRACEE_IN_SYSCALL;
	resume_into(tracee, state, request, signal);
}

void tracee_resume_interrupted(struct tracee *tracee, int request, int signal)
{
	ptrace_request(tracee->tid, PTRACE_INTERRUPT, 0, 0);
	tracee_resume(tracee, request, signal);
	tracee->is_interrupting = true;
}

bool tracee_await_stop(struct tracee *tracee, struct stop *stop)
{
	if (!wait_for(tracee->waiter, tracee->tid, stop) || stop_is_death(stop) ||
	    stop->kind == STOP_EXEC) {
		if (stop->tid == tracee->tid)
			wait_defer(tracee->waiter, stop);
		return false;
	}
	tracee_note_stop(tracee, stop);
	return true;
}

void tracee_finish_exec(struct tracee *tracee)
{
	bool skips_exit_stop = tracee->arch->syscall_stops_hide_state;

	if (skips_exit_stop)
		ptrace_request(tracee->tid, PTRACE_INTERRUPT, 0, 0);
	resume_into(tracee, TRACEE_IN_EXEC, skips_exit_stop ? PTRACE_CONT : PTRACE_SYSCALL, 0);
	tracee->is_interrupting = true;
}

void tracee_interrupt(struct tracee *tracee)
{
	if (!tracee_is_running(tracee) || tracee->is_interrupting)
		return;
	tracee->is_interrupting = true;
	ptrace_request(tracee->tid, PTRACE_INTERRUPT, 0, 0);
}

/* If the request fails, the tracee has just been killed, and the waiter reaps it as a stranger. */
void tracee_detach(struct tracee *tracee, int signal)
{
	registers_flush(tracee);
	if (signal && tracee->state != TRACEE_SIGNAL_STOP) {
		tracee_send_signal(tracee, signal);
		signal = 0;
	}
	ptrace_request(tracee->tid, PTRACE_DETACH, 0, (uintptr_t)signal);
}

void tracee_send_signal(struct tracee *tracee, int signal)
{
	tracee->sent_signals |= signal_bit(signal);
	syscall(SYS_tkill, tracee->tid, signal);
}

void tracee_queue_signal(struct tracee *tracee, int signal)
{
	if (tracee->signal)
		tracee_send_signal(tracee, signal);
	else
		tracee->signal = signal;
}

int tracee_get_siginfo(struct tracee *tracee, siginfo_t *info)
{
	return ptrace_request(tracee->tid, PTRACE_GETSIGINFO, 0, (uintptr_t)info);
}

int tracee_set_siginfo(struct tracee *tracee, const siginfo_t *info)
{
	return ptrace_request(tracee->tid, PTRACE_SETSIGINFO, 0, (uintptr_t)info);
}

int tracee_get_blocked(struct tracee *tracee, uint64_t *mask)
{
	return ptrace_request(tracee->tid, PTRACE_GETSIGMASK, sizeof(*mask), (uintptr_t)mask);
}

int tracee_set_blocked(struct tracee *tracee, uint64_t mask)
{
	return ptrace_request(tracee->tid, PTRACE_SETSIGMASK, sizeof(mask), (uintptr_t)&mask);
}
