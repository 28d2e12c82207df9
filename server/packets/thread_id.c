#include "server/packets/thread_id.h"

#include <limits.h>

#include "server/process/tracer.h"

bool scan_pid(struct scanner *scanner, pid_t *pid)
{
	uint64_t value;

	if (!scan_hex(scanner, &value) || value > INT_MAX)
		return false;
	*pid = (pid_t)value;
	return true;
}

static bool scan_part(struct scanner *scanner, pid_t *part)
{
	*part = -1;
	return scan_literal(scanner, "-1") || scan_pid(scanner, part);
}

bool scan_thread_id(struct scanner *scanner, struct thread_id *id)
{
	*id = (struct thread_id){ 0, -1 };
	if (!scan_char(scanner, 'p'))
		return scan_part(scanner, &id->tid);
	return scan_part(scanner, &id->pid) &&
	       (!scan_char(scanner, '.') || scan_part(scanner, &id->tid));
}

void thread_id_write(struct buffer *out, struct thread_id id, bool multiprocess)
{
	if (multiprocess)
		buffer_printf(out, "p%x.", (unsigned)id.pid);
	buffer_printf(out, "%x", (unsigned)id.tid);
}

bool thread_id_matches(struct thread_id id, const struct thread *thread)
{
	return (id.pid <= 0 || id.pid == thread->pid) && (id.tid <= 0 || id.tid == thread->tid) &&
	       thread_is_visible(thread);
}

struct thread *thread_id_find(struct tracer *tracer, struct thread_id id)
{
	struct process *process;
	struct thread *thread;

	if (id.tid > 0) {
		thread = thread_find(tracer, id.tid);
		return thread && thread_id_matches(id, thread) ? thread : NULL;
	}
	DL_FOREACH(tracer->processes, process)
		if (id.pid <= 0 || id.pid == process->pid)
			DL_FOREACH(process->threads, thread)
				if (thread_id_matches(id, thread))
					return thread;
	return NULL;
}
