/* Runs a tracepoint's condition and actions on a stopped thread, or on what a check recorded. */
#pragma once

#include "server/tracepoint/tracepoint.h"
#include "server/tracepoint/variables.h"

/* A thread of a replay, which stands at a tracepoint. */
struct replayed_thread {
	pid_t tid;
	addr_t pc;
	int64_t mark; /* in its branch history, or -1 */
	void *context;
	size_t (*read)(void *context, addr_t address, void *data, size_t size);
	int (*read_register)(void *context, unsigned number, void *value);
};

/* It has one of the first three. */
struct collector {
	struct thread *thread;
	const struct replayed_thread *replayed;
	struct compiled_hit *hit; /* its inputs are used up */
	const struct arch *arch;
	variable_table *variables;
	unsigned register_count; /* a block of registers has this many */
	uint64_t limit;		 /* no frame can be larger */
	struct buffer *blocks;
	struct error *error;

	/* If this is set, a hit's first block of registers is left out, and its place noted. */
	bool defers_registers;
	bool has_deferred;
	size_t deferred_at;
};

/* A condition that meets unreadable memory is false. */
int collector_test(struct collector *collector, const struct agent_program *condition,
		   bool *is_true);

/*
 * Replaces `blocks` with what the actions yield. One that meets unreadable memory ends there, and
 * that is no error. -ENOSPC past the limit.
 */
int collector_run(struct collector *collector, const trace_action_list *actions);
