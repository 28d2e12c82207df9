#include "server/process/inject.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/process/mappings.h"
#include "server/process/registers.h"
#include "server/process/step.h"
#include "server/process/tracer.h"
#include "server/process/waypoint.h"

enum {
	SEARCH_CHUNK = 4096,
	SYSCALL_STOP_CODE = SIGTRAP | 0x80,
};

bool injection_is_possible(const struct thread *thread)
{
	return thread->state == THREAD_STOPPED && !thread->in_syscall &&
	       thread_arch(thread)->is_native;
}

static bool search_mapping(void *context, const struct mapping *mapping)
{
	struct injection *injection = context;
	struct space *space = thread_space(injection->thread);
	const struct arch *arch = space->arch;
	uint8_t code[SEARCH_CHUNK];

	if (mapping->protection != (PROT_READ | PROT_EXEC) || mapping->is_shared)
		return false;
	for (addr_t at = mapping->range.start; at < mapping->range.end; at += sizeof(code)) {
		size_t size = space_read_raw(space, at, code, sizeof(code));
		const uint8_t *found = memmem(code, size, arch->syscall_code, arch->syscall_size);

		if (found && !space_traps_at(space, at + (addr_t)(found - code))) {
			injection->instruction = at + (addr_t)(found - code);
			return true;
		}
	}
	return false;
}

static bool search_vdso(void *context, const struct mapping *mapping)
{
	return strcmp(mapping->name, "[vdso]") == 0 && search_mapping(context, mapping);
}

/* Borrowing an instruction, the vDSO's if there is one, means that no code is overwritten. */
static int find_instruction(struct injection *injection)
{
	pid_t tid = injection->thread->tid;

	if (mappings_search(tid, search_vdso, injection) == 0)
		return 0;
	return mappings_search(tid, search_mapping, injection);
}

static size_t general_size(const struct thread *thread)
{
	return thread_arch(thread)->regsets[REGSET_GENERAL].size;
}

static void set_borrowed(struct thread *thread, bool is_borrowed)
{
	if (thread->engine && thread->engine->set_borrowed)
		thread->engine->set_borrowed(thread->engine, is_borrowed);
}

/* Where a call that is to restart shows only as a rewound PC, another call would lose it. */
static bool may_be_restarting(struct thread *thread)
{
	struct step step;

	if (!thread_arch(thread)->syscall_stops_hide_state)
		return false;
	step_decode(thread_space(thread), thread_pc(thread), &step);
	return step.insn.kind == INSN_SYSCALL;
}

int injection_begin(struct injection *injection, struct thread *thread)
{
	const void *general = registers_view(thread, REGSET_GENERAL);

	*injection = (struct injection){ .thread = thread };
	if (!general || thread_get_blocked(thread, &injection->blocked) < 0 ||
	    (thread->in_signal_stop && thread_get_siginfo(thread, &injection->info) < 0))
		return -ESRCH;
	if (may_be_restarting(thread))
		return -EBUSY;
	if ((injection->failure = find_instruction(injection)) < 0)
		return injection->failure;
	memcpy(injection->registers, general, general_size(thread));
	thread_set_blocked(thread, UINT64_MAX);
	set_borrowed(thread, true);
	waypoints_remove_all(thread);
	return 0;
}

/* Runs the thread to the next stop of kind `goal`. Only SIGSTOP and SIGKILL can come between. */
static void run_to(struct injection *injection, enum stop_kind goal)
{
	struct thread *thread = injection->thread;
	struct waiter *waiter = &thread->tracer->waiter;
	struct stop stop;

	registers_flush(thread);
	registers_forget(thread);
	while (injection->failure == 0) {
		if (goal == STOP_INTERRUPT)
			thread_ptrace(thread->tid, PTRACE_INTERRUPT, 0, 0);
		thread_ptrace(thread->tid, goal == STOP_SYSCALL ? PTRACE_SYSCALL : PTRACE_CONT, 0,
			      0);
		if (!wait_for(waiter, thread->tid, &stop) || stop_is_death(&stop) ||
		    stop.kind == STOP_EXEC) {
			if (stop.tid == thread->tid)
				wait_defer(waiter, &stop);
			thread_set_state(thread, THREAD_RUNNING);
			injection->failure = -ESRCH;
		} else if (stop.kind == STOP_SIGNAL && stop.value == SIGSTOP) {
			injection->was_sent_stop = true;
		} else if (stop.kind == goal ||
			   (stop.kind == STOP_GROUP && goal == STOP_INTERRUPT)) {
			return;
		} else if (stop.kind == STOP_SIGNAL) {
			injection->failure = -EFAULT;
		}
	}
}

void injection_leave_syscall(struct thread *thread)
{
	const struct arch *arch = thread_arch(thread);
	struct injection injection = { .thread = thread };
	struct syscall_call call = thread_syscall(thread);
	void *general = registers_edit(thread, REGSET_GENERAL);
	siginfo_t info;

	if (!thread->in_syscall || thread->in_vfork || !arch->is_native || !arch->set_syscall ||
	    !general || thread_get_siginfo(thread, &info) < 0)
		return;
	if (info.si_code == SYSCALL_STOP_CODE)
		arch->set_syscall(general, thread_pc(thread) - arch->syscall_size, &call);
	run_to(&injection, STOP_SYSCALL);
	thread->in_syscall = false;
}

long injection_call(struct injection *injection, struct syscall_call call)
{
	struct thread *thread = injection->thread;
	void *general = injection->failure == 0 ? registers_edit(thread, REGSET_GENERAL) : NULL;
	const void *after;

	if (!general)
		return -ESRCH;
	thread_arch(thread)->set_syscall(general, injection->instruction, &call);
	run_to(injection, STOP_SYSCALL);
	run_to(injection, STOP_SYSCALL);
	if (injection->failure < 0 || !(after = registers_view(thread, REGSET_GENERAL)))
		return -ESRCH;
	return thread_arch(thread)->get_syscall_result(after);
}

/*
 * The thread must end up inside the kernel's signal code again: only there is a signal delivered,
 * or an interrupted call restarted. For a signal stop, a SIGTRAP carries the old siginfo.
 */
static void return_to_stop(struct injection *injection)
{
	struct thread *thread = injection->thread;

	if (!thread->in_signal_stop) {
		run_to(injection, STOP_INTERRUPT);
		return;
	}
	thread_set_blocked(thread, ~signal_bit(SIGTRAP));
	syscall(SYS_tkill, thread->tid, SIGTRAP);
	run_to(injection, STOP_SIGNAL);
	thread_set_siginfo(thread, &injection->info);
}

static bool restore_registers(struct injection *injection)
{
	struct thread *thread = injection->thread;
	void *general =
		thread->state == THREAD_STOPPED ? registers_edit(thread, REGSET_GENERAL) : NULL;

	if (general)
		memcpy(general, injection->registers, general_size(thread));
	return general;
}

void injection_end(struct injection *injection)
{
	struct thread *thread = injection->thread;

	if (restore_registers(injection)) {
		injection->failure = 0;
		return_to_stop(injection);
		/* On the way, the kernel may have taken one of them for the result of our call. */
		if (thread_arch(thread)->syscall_stops_hide_state)
			restore_registers(injection);
		thread_set_blocked(thread, injection->blocked);
	}
	set_borrowed(thread, false);
	if (injection->was_sent_stop)
		syscall(SYS_tkill, thread->tid, SIGSTOP);
}
