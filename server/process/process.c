#include "server/process/process.h"

#include <errno.h>

#include "server/process/registers.h"
#include "server/process/tracer.h"

struct process *process_create(struct tracer *tracer, pid_t pid, struct space *space)
{
	struct process *process = calloc(1, sizeof(*process));

	if (!process) {
		space_release(space);
		return NULL;
	}
	process->pid = pid;
	process->tracer = tracer;
	process->space = space;
	process->arch = space->arch;
	DL_APPEND(tracer->processes, process);
	return process;
}

void process_destroy(struct process *process, const struct event *farewell)
{
	struct thread *thread;

	/* So that no engine mistakes a sibling for a thread that it could still run. */
	DL_FOREACH(process->threads, thread)
		thread_set_state(thread, THREAD_EXITING);
	while ((thread = process->threads))
		thread_destroy(thread, thread->next ? NULL : farewell);
	DL_DELETE(process->tracer->processes, process);
	space_release(process->space);
	free(process);
}

struct process *process_find(struct tracer *tracer, pid_t pid)
{
	struct process *process;

	DL_SEARCH_SCALAR(tracer->processes, process, pid, pid);
	return process;
}

bool process_is_visible(const struct process *process)
{
	return !process->is_unannounced && !process->is_leaving;
}

const char *process_strerror(int status)
{
	if (status != -ENOEXEC)
		return strerror(-status);
	return sizeof(void *) == sizeof(uint32_t) ? "a 64-bit program needs a 64-bit stub"
						  : "the stub does not know its instruction set";
}

int process_detect_arch(struct thread *thread)
{
	struct arch_port port = thread_port(thread);
	const struct arch *arch = arch_detect(&port);

	if (!arch)
		return -ENOEXEC;
	registers_free(thread);
	thread->process->arch = thread_space(thread)->arch = arch;
	return 0;
}

struct thread *process_live_thread(struct process *process)
{
	struct thread *thread, *running = NULL;

	DL_FOREACH(process->threads, thread) {
		if (thread->state == THREAD_STOPPED)
			return thread;
		if (!running && thread->state < THREAD_EXITING)
			running = thread;
	}
	return running;
}
