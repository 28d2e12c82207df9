#include "server/process/thread.h"

#include <errno.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/process/fence.h"
#include "server/process/registers.h"
#include "server/process/tracer.h"

int thread_ptrace(pid_t tid, int request, uintptr_t address, uintptr_t data)
{
	return syscall(SYS_ptrace, request, tid, address, data) < 0 ? -errno : 0;
}

pid_t thread_event_id(pid_t tid)
{
	unsigned long message = 0;

	thread_ptrace(tid, PTRACE_GETEVENTMSG, 0, (uintptr_t)&message);
	return (pid_t)message;
}

struct thread *thread_create(struct process *process, pid_t tid)
{
	struct thread *thread = calloc(1, sizeof(*thread));

	if (!thread)
		return NULL;
	thread->tid = tid;
	thread->pid = process->pid;
	thread->tracer = process->tracer;
	thread->process = process;
	HASH_ADD_INT(thread->tracer->threads, tid, thread);
	if (!HASH_ADDED(thread)) {
		free(thread);
		return NULL;
	}
	DL_APPEND(process->threads, thread);
	thread_set_state(thread, THREAD_RUNNING);
	thread->is_interrupting = true;
	return thread;
}

void thread_destroy(struct thread *thread, const struct event *farewell)
{
	struct tracer *tracer = thread->tracer;

	event_discard(thread);
	thread_set_state(thread, THREAD_EXITING);
	hook_call(&thread->tracer->hooks.thread_leaving, thread);
	registers_free(thread);
	array_free(&thread->suspended_passes);
	free(thread->route);
	thread->route = NULL;
	if (thread->own_space)
		space_release(thread->own_space);
	HASH_DEL(tracer->threads, thread);
	DL_DELETE(thread->process->threads, thread);
	if (thread->previous_due)
		DL_DELETE2(tracer->due, thread, previous_due, next_due);
	thread->process = NULL;
	thread->state = THREAD_GONE;
	if (farewell)
		event_post(thread, *farewell);
	else
		free(thread);
}

struct thread *thread_find(struct tracer *tracer, pid_t tid)
{
	struct thread *thread;

	HASH_FIND_INT(tracer->threads, &tid, thread);
	return thread;
}

struct space *thread_space(const struct thread *thread)
{
	return thread->own_space ? thread->own_space : thread->process->space;
}

const struct arch *thread_arch(const struct thread *thread)
{
	return thread->process->arch;
}

void thread_set_state(struct thread *thread, enum thread_state state)
{
	int change = (state == THREAD_RUNNING) - (thread->state == THREAD_RUNNING);
	struct space *space = thread_space(thread);

	thread->state = state;
	thread->tracer->running += change;
	space->running += change;
	if (change < 0 && space->running == 0 && space->claimant)
		thread_reconsider(space->claimant);
	if (state == THREAD_EXITING) {
		thread_set_wish(thread, (struct wish){ .kind = WISH_STOP });
		space_release_claim(thread);
	}
}

void thread_set_wish(struct thread *thread, struct wish wish)
{
	thread->tracer->resumed += (wish.kind != WISH_STOP) - (thread->wish.kind != WISH_STOP);
	thread->wish = wish;
	if (wish.kind == WISH_STOP)
		thread->owes_stop = false;
	else
		thread->reported.kind = EVENT_NONE;
	fence_remove(thread);
	thread_reconsider(thread);
}

void thread_reconsider(struct thread *thread)
{
	if (!thread->previous_due && thread->state != THREAD_GONE)
		DL_APPEND2(thread->tracer->due, thread, previous_due, next_due);
}

void thread_interrupt(struct thread *thread)
{
	if (thread->state != THREAD_RUNNING || thread->is_interrupting)
		return;
	thread->is_interrupting = true;
	thread_ptrace(thread->tid, PTRACE_INTERRUPT, 0, 0);
}

void thread_request_stop(struct thread *thread, int signal)
{
	thread->owes_stop = true;
	thread->owed_signal = signal;
	thread_reconsider(thread);
}

void thread_send_signal(struct thread *thread, int signal)
{
	thread->sent_signals |= signal_bit(signal);
	syscall(SYS_tkill, thread->tid, signal);
}

void thread_queue_signal(struct thread *thread, int signal)
{
	if (thread->signal)
		thread_send_signal(thread, signal);
	else
		thread->signal = signal;
}

int thread_get_siginfo(struct thread *thread, siginfo_t *info)
{
	return thread_ptrace(thread->tid, PTRACE_GETSIGINFO, 0, (uintptr_t)info);
}

int thread_set_siginfo(struct thread *thread, const siginfo_t *info)
{
	return thread_ptrace(thread->tid, PTRACE_SETSIGINFO, 0, (uintptr_t)info);
}

int thread_get_blocked(struct thread *thread, uint64_t *mask)
{
	return thread_ptrace(thread->tid, PTRACE_GETSIGMASK, sizeof(*mask), (uintptr_t)mask);
}

int thread_set_blocked(struct thread *thread, uint64_t mask)
{
	return thread_ptrace(thread->tid, PTRACE_SETSIGMASK, sizeof(mask), (uintptr_t)&mask);
}

bool thread_is_visible(const struct thread *thread)
{
	return thread->state < THREAD_EXITING && !thread->is_unannounced &&
	       process_is_visible(thread->process);
}
