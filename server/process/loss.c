#include "server/process/loss.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/macros.h"
#include "server/process/mappings.h"
#include "server/process/registers.h"
#include "server/process/status.h"

enum {
	NONE = -1
};

static const struct risky_call {
	long number;
	enum loss_kind loss;
	int protection; /* the argument that has it, in a call that can make code */
	int map_flags;	/* the argument that must have MAP_FIXED */
	int signal;	/* the argument that must be SIGKILL */
} risky_calls[] = {
	{ SYS_exit, LOSS_THREAD, NONE, NONE, NONE },
	{ SYS_exit_group, LOSS_PROCESS, NONE, NONE, NONE },
	{ SYS_kill, LOSS_PROCESS, NONE, NONE, 1 },
	{ SYS_tgkill, LOSS_PROCESS, NONE, NONE, 2 },
	{ SYS_execve, LOSS_EXEC, NONE, NONE, NONE },
	{ SYS_execveat, LOSS_EXEC, NONE, NONE, NONE },
#ifdef SYS_mmap2
	{ SYS_mmap2, LOSS_CODE, 2, 3, NONE },
#else
	{ SYS_mmap, LOSS_CODE, 2, 3, NONE },
#endif
	{ SYS_mprotect, LOSS_CODE, 2, NONE, NONE },
	{ SYS_pkey_mprotect, LOSS_CODE, 2, NONE, NONE },
	{ SYS_munmap, LOSS_CODE, NONE, NONE, NONE },
	{ SYS_mremap, LOSS_CODE, NONE, NONE, NONE },
};

static long number_for(const struct arch *arch, const struct risky_call *risky)
{
	return arch->is_native ? risky->number : arch->foreign_syscall(risky->number);
}

void loss_catch(struct process *process, bool also_new_code)
{
	struct syscall_set *set = &process->caught_syscalls;

	*set = (struct syscall_set){ .any = true, .losses = true, .new_code = also_new_code };
	for (size_t i = 0; i < COUNT_OF(risky_calls); i++)
		syscall_set_add(set, (uint64_t)number_for(process->arch, &risky_calls[i]));
}

static bool is_code_within(void *range, const struct mapping *mapping)
{
	return (mapping->protection & PROT_EXEC) &&
	       range_overlaps(mapping->range, *(struct range *)range);
}

static void on_entry(struct thread *thread, const struct risky_call *risky,
		     const uint64_t *arguments)
{
	struct event event = { .kind = EVENT_LOSS, .value = (int)risky->loss };

	if (risky->map_flags >= 0 && !(arguments[risky->map_flags] & MAP_FIXED))
		return;
	if (risky->signal >= 0 &&
	    ((int)arguments[risky->signal] != SIGKILL || (pid_t)arguments[0] != thread->pid))
		return;
	if (risky->loss == LOSS_CODE) {
		event.code = range_at(arguments[0], arguments[1]);
		if (mappings_search(thread->tid, is_code_within, &event.code) < 0)
			return;
	}
	event_post(thread, event);
}

void loss_on_syscall(struct thread *thread)
{
	for (size_t i = 0; i < COUNT_OF(risky_calls); i++) {
		const struct risky_call *risky = &risky_calls[i];

		if (number_for(thread_arch(thread), risky) != thread->syscall_number)
			continue;
		if (thread->in_syscall) {
			struct syscall_call call = thread_syscall(thread);

			thread->is_making_code = risky->protection >= 0 &&
						 (call.arguments[risky->protection] & PROT_EXEC);
			on_entry(thread, risky, call.arguments);
		} else if (thread->is_making_code && thread->process->caught_syscalls.new_code) {
			event_post(thread, (struct event){ .kind = EVENT_NEW_CODE });
		}
	}
}

/* The kernel has already reset the action of a fault that was blocked or ignored. */
bool loss_is_fatal_signal(const struct thread *thread, int signal)
{
	uint64_t harmless = signal_bit(SIGCHLD) | signal_bit(SIGCONT) | signal_bit(SIGURG) |
			    signal_bit(SIGWINCH) | signal_bit(SIGSTOP) | signal_bit(SIGTSTP) |
			    signal_bit(SIGTTIN) | signal_bit(SIGTTOU);
	uint64_t ignored, caught;

	if (harmless & signal_bit(signal))
		return false;
	return !status_signal_actions(thread->tid, &ignored, &caught) ||
	       !((ignored | caught) & signal_bit(signal));
}
