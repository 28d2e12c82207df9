#include "server/ptrace/lost_argument.h"

#include <errno.h>
#include <sys/ptrace.h>

#include "arch/syscalls.h"
#include "server/ptrace/registers.h"

enum {
	/* A thread that never comes back to the wait must not stop at every call for ever. */
	MOST_CALLS_WATCHED = 200,
	GET_SYSCALL_INFO = 0x420e, /* the request, and its answer's kind, from Linux 5.3 */
	SYSCALL_INFO_SECCOMP = 3,
};

/* The start of the kernel's ptrace_syscall_info. */
struct call_report {
	uint8_t kind;
	uint32_t arch;
	uint64_t pc, sp, number, first_argument;
};

static bool is_wait_at(struct tracee *tracee, addr_t address)
{
	struct syscall_call call = tracee_syscall(tracee);

	return syscall_identify(tracee->arch, &call)->effect == SYSCALL_WAITS &&
	       tracee_has_syscall_at(tracee, address);
}

static bool is_after_failed_wait(struct tracee *tracee)
{
	return tracee_syscall_result(tracee) == -EINTR &&
	       is_wait_at(tracee, tracee_pc(tracee) - tracee->arch->syscall_size);
}

static bool is_set_aside(const struct lost_argument *lost, struct tracee *tracee)
{
	return tracee_pc(tracee) == lost->pc && tracee_sp(tracee) == lost->sp;
}

/* The kernel gives the arguments at a seccomp stop, and knows that stop by its siginfo alone. */
static bool read_first_argument(struct tracee *tracee, struct syscall_call *call)
{
	siginfo_t own,
		seccomp = { .si_signo = SIGTRAP, .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct call_report report = { 0 };

	if (tracee_get_siginfo(tracee, &own) < 0 || tracee_set_siginfo(tracee, &seccomp) < 0)
		return false;
	ptrace_request(tracee->tid, GET_SYSCALL_INFO, sizeof(report), (uintptr_t)&report);
	tracee_set_siginfo(tracee, &own);
	call->arguments[0] = report.first_argument;
	return report.kind == SYSCALL_INFO_SECCOMP;
}

bool lost_argument_recover(const struct lost_argument *lost, struct tracee *tracee,
			   struct syscall_call *call)
{
	*call = tracee_syscall(tracee);
	return is_after_failed_wait(tracee) && !is_set_aside(lost, tracee) &&
	       read_first_argument(tracee, call);
}

static void set_aside(struct lost_argument *lost, struct tracee *tracee, addr_t pc)
{
	*lost = (struct lost_argument){ pc, tracee_sp(tracee), MOST_CALLS_WATCHED };
}

/* At a signal, a call that the kernel has rewound fails if the handler lacks SA_RESTART. */
void lost_argument_note_stop(struct lost_argument *lost, struct tracee *tracee)
{
	if (tracee->state == TRACEE_SYSCALL_ENTRY_STOP && is_set_aside(lost, tracee))
		*lost = (struct lost_argument){ 0 };
	else if (tracee_is_stopped_in_syscall(tracee))
		lost->calls_to_watch -= lost_argument_is_watching(lost);
	else if (is_after_failed_wait(tracee))
		set_aside(lost, tracee, tracee_pc(tracee));
	else if (tracee->state == TRACEE_SIGNAL_STOP && is_wait_at(tracee, tracee_pc(tracee)))
		set_aside(lost, tracee, tracee_pc(tracee) + tracee->arch->syscall_size);
}
