/*
 * What the software recorders share: a journal, single steps into it, and reading it in either
 * format.
 */
#pragma once

#include "server/history/replay.h"
#include "server/trace/recorder.h"

struct software_recorder {
	struct recorder recorder;
	struct engine engine;
	struct journal journal;

	struct bookmark last_read;
	struct bookmark cleared; /* where a client last emptied the trace; else zeroed */
	bool has_been_read;
	const char *gap_reason; /* of the latest gap */
};

extern const struct recorder_type step_recorder, leap_recorder, translate_recorder;

/* How many words a journal of translated blocks needs to fill such a buffer. */
size_t software_journal_words(const struct trace_request *request);

/* Zero if a software recorder can write the format for this thread. */
int software_check_format(const struct thread *thread, enum trace_format format,
			  struct error *error);

/* Sets up the journal and the `retire` hook, and makes this the thread's engine. */
int software_init(struct software_recorder *software, struct thread *thread,
		  const struct trace_request *request, struct block_table *table, size_t words,
		  struct error *error);
void software_finish(struct software_recorder *software);

/* Forgets the history, and goes on in `table`. For an exec. */
void software_restart(struct software_recorder *software, struct block_table *table);

/* Forgets the history. Until the buffer is full, a read then shows any loss since this moment. */
void software_clear(struct recorder *recorder);

int software_read(struct recorder *recorder, enum trace_extent extent, bool peek,
		  struct trace *trace, struct error *error);
const char *software_remark(struct recorder *recorder);
uint64_t software_mark(struct recorder *recorder);
void software_find_ages(struct recorder *recorder, mark_list *marks);
