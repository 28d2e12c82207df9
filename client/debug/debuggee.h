/* One process of a recording, as a debugger is to see it. */
#pragma once

#include "client/debug/layout.h"
#include "client/decode/history.h"

struct debuggee_thread {
	pid_t tid;
	const char *name;
	const struct snapshot_thread *state; /* NULL if the PC is all that is known */
	addr_t pc;

	/* If not empty, the general registers at a fault whose handler had begun by the snapshot.
	 */
	struct buffer fault_registers;

	/* The pieces that lead up to `pc` since the last exec. They belong to the recording. */
	struct recorded_thread history;
	bool history_includes_pc; /* `pc` is the last instruction of those pieces */
};

struct debuggee {
	struct recorded_process *process;
	struct snapshot snapshot; /* it has only `pid` and `cpu` if the process has none */
	struct layout layout;
	const struct placed_image *program;    /* NULL if the recording lacks its file */
	ARRAY(struct debuggee_thread) threads; /* in order of appearance */
	ARRAY(struct debuggee_thread *) by_tid;
	struct debuggee_thread *stopped; /* the one at fault, or else the first */
	int signal;			 /* that stopped it, or zero */
	uint64_t history_limit;		 /* the most instructions that are served of each thread */
	struct decoder decoder;
};

/* Of a process with a replay, it has only the snapshot. debuggee_close() may follow even a failure.
 */
int debuggee_open(struct debuggee *debuggee, struct recording *recording,
		  struct recorded_process *process, uint64_t history_limit, struct error *error);
void debuggee_close(struct debuggee *debuggee);

/* NULL if there is none. */
struct debuggee_thread *debuggee_find_thread(const struct debuggee *debuggee, pid_t tid);

/* Its number in packets. */
unsigned debuggee_pc_register(const struct debuggee *debuggee);
