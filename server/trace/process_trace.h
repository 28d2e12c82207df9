/* Records all of one process's threads, present and future, within a limit on their buffers. */
#pragma once

#include "server/trace/tracing.h"

struct process_trace {
	struct tracing *tracing;
	struct thread_hook inherit; /* what would see to a new thread otherwise */
	pid_t pid;		    /* zero while it is off */
	struct trace_request request;
	uint64_t most_threads;
};

/* Goes in front of the `thread_born` hook that `tracing` has set. */
void process_trace_init(struct process_trace *trace, struct tracing *tracing);

/*
 * A thread that is already recorded stays as it is, and the stop leaves it alone. A start that
 * fails changes nothing. `request` must state a size. The caller holds the tracer for both.
 */
int process_trace_start(struct process_trace *trace, struct process *process,
			const struct trace_request *request, uint64_t limit, struct error *error);
int process_trace_stop(struct process_trace *trace, struct process *process, struct error *error);
