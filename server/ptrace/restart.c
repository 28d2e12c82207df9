#include "server/ptrace/restart.h"

#include <errno.h>

#include "arch/syscalls.h"
#include "base/clock.h"
#include "server/ptrace/registers.h"
#include "server/ptrace/timeout.h"

/* If so, the kernel restarts a call by its result. If not, the stub rewinds the PC itself. */
static bool kernel_can_restart(const struct tracee *tracee)
{
	return !tracee->arch->syscall_stops_hide_state;
}

static bool is_after_call(const struct restart *restart, struct tracee *tracee)
{
	return tracee_pc(tracee) == restart->pc && tracee_sp(tracee) == restart->sp;
}

static bool is_interrupted(struct tracee *tracee)
{
	long result = tracee_syscall_result(tracee);

	return result == -EINTR || result == -ERESTARTNOHAND;
}

/* Finds the wait that the tracee has just come out of. */
static bool find_call(struct restart *restart, struct tracee *tracee, bool ran_in_place)
{
	if (kernel_can_restart(tracee))
		restart->call = tracee_syscall(tracee);
	else if (tracee->state == TRACEE_SYSCALL_EXIT_STOP || tracee->moved_call.has_returned)
		restart->call = tracee->syscall;
	else if (!ran_in_place || !lost_argument_recover(&restart->lost, tracee, &restart->call))
		return false;
	return syscall_identify(tracee->arch, &restart->call)->effect == SYSCALL_WAITS;
}

/* A wait whose start is unknown is timed from now, since it may end late but never early. */
static void begin(struct restart *restart, struct tracee *tracee, uint64_t entry_time,
		  bool ran_in_place)
{
	struct timeout timeout;

	if (!is_interrupted(tracee) || !find_call(restart, tracee, ran_in_place))
		return;
	if (tracee->state == TRACEE_SYSCALL_EXIT_STOP)
		entry_time = restart->entry_time;
	if (!entry_time)
		entry_time = clock_now();
	if (!timeout_read(tracee, &restart->call, &timeout))
		return;
	restart->state = RESTART_PENDING;
	restart->pc = tracee_pc(tracee);
	restart->sp = tracee_sp(tracee);
	restart->deadline = timeout.is_set ? entry_time + timeout.nanoseconds : 0;
	restart->timeout_errno = timeout.error;
}

/* Only a result that is fresh from the kernel shows that nothing has arrived by the deadline. */
static void set_result(struct restart *restart, struct tracee *tracee, bool is_fresh)
{
	if (is_fresh && restart->deadline && clock_now() >= restart->deadline) {
		tracee_set_syscall_result(tracee, -restart->timeout_errno);
		restart->state = RESTART_NONE;
	} else if (kernel_can_restart(tracee)) {
		tracee_set_syscall_result(tracee, -ERESTARTNOHAND);
		restart->state = restart->deadline ? RESTART_PENDING : RESTART_NONE;
	}
}

static void note_entry(struct restart *restart, struct tracee *tracee)
{
	restart->entry_time = clock_now();
	if (is_after_call(restart, tracee))
		return;
	restart->state = RESTART_NONE;
	restart->pc = tracee_pc(tracee);
	restart->sp = tracee_sp(tracee);
}

/* A stopped tracee shows the call as failed, which is what a signal handler must find. */
static void undo_rewind(struct restart *restart, struct tracee *tracee)
{
	if (tracee_pc(tracee) != restart->pc - tracee->arch->syscall_size ||
	    tracee_sp(tracee) != restart->sp)
		return;
	tracee_set_pc(tracee, restart->pc);
	tracee_set_syscall_result(tracee, -EINTR);
}

static void update(struct restart *restart, struct tracee *tracee, uint64_t entry_time,
		   bool ran_in_place)
{
	bool is_exit = tracee->state == TRACEE_SYSCALL_EXIT_STOP;

	/* The kernel itself rewinds io_pgetevents, with its whole timeout. */
	if (restart->state == RESTART_REWOUND ||
	    (is_exit && !kernel_can_restart(tracee) &&
	     syscall_is(tracee->arch, &tracee->syscall, "io_pgetevents")))
		undo_rewind(restart, tracee);
	if (restart->state == RESTART_REWOUND)
		restart->state = RESTART_PENDING;
	if (tracee->state == TRACEE_SYSCALL_ENTRY_STOP)
		note_entry(restart, tracee);
	if (tracee_is_stopped_in_syscall(tracee))
		return;
	if (restart->state != RESTART_PENDING) {
		begin(restart, tracee, entry_time, ran_in_place);
		if (restart->state == RESTART_PENDING)
			set_result(restart, tracee, true);
	} else if (restart_is_pending(restart, tracee)) {
		set_result(restart, tracee, is_exit);
	}
}

void restart_note_stop(struct restart *restart, struct tracee *tracee, uint64_t entry_time,
		       bool ran_in_place)
{
	update(restart, tracee, entry_time, ran_in_place);
	if (!kernel_can_restart(tracee) && tracee_is_stopped(tracee))
		lost_argument_note_stop(&restart->lost, tracee);
}

bool restart_is_pending(struct restart *restart, struct tracee *tracee)
{
	if (restart->state != RESTART_PENDING || tracee_is_stopped_in_syscall(tracee))
		return restart->state == RESTART_PENDING;
	if (!is_after_call(restart, tracee) || !is_interrupted(tracee))
		restart->state = RESTART_NONE;
	return restart->state == RESTART_PENDING;
}

uint64_t restart_prepare(struct restart *restart, struct tracee *tracee)
{
	if (!restart_is_pending(restart, tracee))
		return 0;
	if (tracee_is_stopped_in_syscall(tracee))
		return restart->deadline;
	if (!kernel_can_restart(tracee) && !tracee->signal) {
		tracee->arch->set_syscall(registers_edit(tracee, REGSET_GENERAL),
					  restart->pc - tracee->arch->syscall_size, &restart->call);
		restart->state = RESTART_REWOUND;
	}
	return 0;
}
