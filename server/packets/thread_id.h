/* How packets name threads: "TID", or "pPID.TID" with the multiprocess extension. */
#pragma once

#include "protocol/scanner.h"
#include "server/process/thread.h"

/* Zero or -1 in either part stands for any or all. */
struct thread_id {
	pid_t pid, tid;
};

bool scan_thread_id(struct scanner *scanner, struct thread_id *id);

/* A process id in hex. */
bool scan_pid(struct scanner *scanner, pid_t *pid);

void thread_id_write(struct buffer *out, struct thread_id id, bool multiprocess);

static inline struct thread_id thread_id_of(const struct thread *thread)
{
	return (struct thread_id){ thread->pid, thread->tid };
}

bool thread_id_matches(struct thread_id id, const struct thread *thread);

/* The first thread that matches and that the client may know of, or NULL. */
struct thread *thread_id_find(struct tracer *tracer, struct thread_id id);
