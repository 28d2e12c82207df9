#include "server/process/sigtrap.h"

#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "server/process/inject.h"
#include "server/process/registers.h"
#include "server/process/status.h"
#include "server/process/tracer.h"

/* Watching takes about 1% of the program's time, after a first burst that covers its start-up. */
enum {
	NANOSECONDS_PER_LOOK = 2000000,
	LOOKS_IN_A_BURST = 1000,
	THREADS_PER_LOOK = 100, /* a search of this many for a stop doubles its cost */
	RED_ZONE = 128,
};

/* As rt_sigaction takes it. */
struct kernel_action {
	uintptr_t handler, flags, restorer;
	uint64_t mask;
};

bool sigtrap_is_watched(const struct thread *thread)
{
	const struct sigtrap_action *action = &thread->process->sigtrap;

	return thread_arch(thread)->is_native && !action->is_left_alone &&
	       action->paid_until < clock_now();
}

static void pay_for_look(const struct thread *thread)
{
	struct sigtrap_action *action = &thread->process->sigtrap;
	uint64_t price = (uint64_t)NANOSECONDS_PER_LOOK *
			 (1 + HASH_COUNT(thread->tracer->threads) / THREADS_PER_LOOK);
	uint64_t now = clock_now(), burst = (uint64_t)NANOSECONDS_PER_LOOK * LOOKS_IN_A_BURST;

	action->paid_until = MIN(MAX(action->paid_until, now - MIN(now, burst)), now) + price;
}

bool sigtrap_watches_delivery(struct thread *thread)
{
	int signal = thread->signal;

	/* The extra stop would be mistaken for the group stop that these cause. */
	if (!signal || signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN ||
	    signal == SIGTTOU || !sigtrap_is_watched(thread))
		return false;
	pay_for_look(thread);
	return true;
}

static bool signals_the_stub(const struct syscall_call *call)
{
	return (call->number == SYS_kill || call->number == SYS_tkill ||
		call->number == SYS_tgkill) &&
	       (pid_t)call->arguments[0] == getpid();
}

void sigtrap_note_syscall(struct thread *thread, const struct syscall_call *call)
{
	struct sigtrap_action *action = &thread->process->sigtrap;
	uintptr_t handler;

	if (!thread_arch(thread)->is_native)
		return;
	/* A program that stops the stub could never continue it, if each call waited for the stub.
	 */
	if (signals_the_stub(call) && !action->is_left_alone)
		action->is_left_alone = thread->goes_last = true;
	if (call->number != SYS_rt_sigaction || (int)call->arguments[0] != SIGTRAP ||
	    call->arguments[3] != sizeof(uint64_t) ||
	    space_read(thread_space(thread), call->arguments[1], &handler, sizeof(handler)) < 0)
		return;
	action->was_reset = false;
	action->handler = handler;
	action->is_caught = handler > (uintptr_t)SIG_IGN;
}

/* Puts the handler back if the kernel has reset it, and otherwise learns it. */
static void reconcile_handler(struct thread *thread)
{
	struct sigtrap_action *action = &thread->process->sigtrap;
	struct space *space = thread_space(thread);
	addr_t scratch = thread_sp(thread) - RED_ZONE - sizeof(struct kernel_action);
	struct syscall_call get = { SYS_rt_sigaction, { SIGTRAP, 0, scratch, sizeof(uint64_t) } };
	struct syscall_call set = { SYS_rt_sigaction, { SIGTRAP, scratch, 0, sizeof(uint64_t) } };
	struct kernel_action saved, now;
	struct injection injection;

	if (!injection_is_possible(thread) || !thread_arch(thread)->set_syscall ||
	    space_read_raw(space, scratch, &saved, sizeof(saved)) < sizeof(saved) ||
	    injection_begin(&injection, thread) < 0)
		return;
	if (injection_call(&injection, get) == 0 &&
	    space_read(space, scratch, &now, sizeof(now)) == 0) {
		if (now.handler != (uintptr_t)SIG_DFL || !action->was_reset)
			action->handler = now.handler;
		else if (space_write_raw(space, scratch, &action->handler,
					 sizeof(action->handler)) == 0)
			injection_call(&injection, set);
		action->is_caught = action->handler > (uintptr_t)SIG_IGN;
	}
	action->was_reset = false;
	space_write_raw(space, scratch, &saved, sizeof(saved));
	injection_end(&injection);
}

static void note_action(struct thread *thread)
{
	struct sigtrap_action *action = &thread->process->sigtrap;
	uint64_t ignored, caught;

	pay_for_look(thread);
	if (!status_signal_actions(thread->tid, &ignored, &caught))
		return;
	/* While others run, a default action may be the work of a trap that we have yet to see. */
	if (!((ignored | caught) & signal_bit(SIGTRAP)) && action->handler &&
	    thread_space(thread)->running > 0)
		return;
	action->is_current = true;
	action->is_caught = caught & signal_bit(SIGTRAP);
	action->handler = (uintptr_t)(ignored & signal_bit(SIGTRAP) ? SIG_IGN : SIG_DFL);
}

static bool is_blocked(const struct thread *thread)
{
	return thread->sigtrap.is_known && (thread->sigtrap.blocked & signal_bit(SIGTRAP));
}

void sigtrap_restore(struct thread *thread)
{
	if (thread->process->sigtrap.was_reset)
		reconcile_handler(thread);
	if (thread->sigtrap.is_withheld)
		syscall(SYS_tkill, thread->tid, SIGTRAP);
	thread->sigtrap.is_withheld = false;
}

static bool is_stepping(const struct thread *thread)
{
	return thread->motion == MOTION_STEP || thread->motion == MOTION_ROUTE;
}

void sigtrap_prepare(struct thread *thread, bool sees_syscalls)
{
	struct sigtrap_action *action = &thread->process->sigtrap;
	struct sigtrap_mask *mask = &thread->sigtrap;

	if (!action->is_current && !action->was_reset && sigtrap_is_watched(thread))
		note_action(thread);
	if (!mask->is_known && !(thread->in_syscall && sees_syscalls)) {
		mask->is_known = thread_get_blocked(thread, &mask->blocked) == 0;
		if (thread->motion == MOTION_RUN && sees_syscalls)
			pay_for_look(thread);
	}
	if (is_stepping(thread)) {
		/* One instruction cannot tell, so the rest waits for the end of a run of steps. */
		mask->is_lifted =
			is_blocked(thread) &&
			thread_set_blocked(thread, mask->blocked & ~signal_bit(SIGTRAP)) == 0;
		return;
	}
	if (action->is_caught && !action->handler && is_blocked(thread))
		reconcile_handler(thread);
	sigtrap_restore(thread);
	mask->is_watched = sees_syscalls && !thread->signal;
	if (!sees_syscalls || thread->signal == SIGTRAP)
		action->is_current = false;
}

static bool was_sent(struct thread *thread, const struct stop *stop)
{
	siginfo_t info;

	return stop->kind == STOP_SIGNAL && stop->value == SIGTRAP &&
	       thread_get_siginfo(thread, &info) == 0 && info.si_code <= 0;
}

/* Whether the mask is the one noted, but for SIGTRAP. If not, the program has changed it since. */
static bool was_unblocked(struct thread *thread)
{
	uint64_t now;

	return is_blocked(thread) && thread_get_blocked(thread, &now) == 0 &&
	       now == (thread->sigtrap.blocked & ~signal_bit(SIGTRAP));
}

bool sigtrap_came_out_early(struct thread *thread)
{
	return thread->motion == MOTION_RUN && was_unblocked(thread);
}

void sigtrap_finish(struct thread *thread, struct stop *stop, bool was_our_trap)
{
	struct sigtrap_action *action = &thread->process->sigtrap;
	struct sigtrap_mask *mask = &thread->sigtrap;
	bool was_forced = was_our_trap && !mask->is_lifted && was_unblocked(thread);

	if (mask->is_lifted || was_forced)
		thread_set_blocked(thread, mask->blocked);
	/* One that was sent and left pending has come in by the opening. It must go on waiting. */
	if (mask->is_lifted && was_sent(thread, stop)) {
		mask->is_withheld = true;
		stop->kind = STOP_NONE;
	}
	if (was_our_trap && action->handler && (was_forced || !action->is_caught))
		action->was_reset = true;
	mask->is_lifted = false;
	/* A breakpoint changes no mask, so a run of false conditions needs no more looks. */
	if (!is_stepping(thread) && !(stop->kind == STOP_BREAKPOINT && mask->is_watched))
		mask->is_known = false;
}
