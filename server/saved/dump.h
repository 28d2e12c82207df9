/* Writing the memory of a snapshot, or of the live program, into a saved history. */
#pragma once

#include "server/saved/format.h"

/* The file that is being written. Starts zeroed, but for the stream. */
struct dump {
	struct stream_writer stream;
	struct stored_page *pages; /* by their contents, so that each is written once */
	uint64_t read_size;	   /* of all the memory so far */
};

struct dump_source {
	pid_t pid;
	struct memory_source memory;
	const struct held_files *files;
	struct range unwanted; /* the recorder's own memory */

	/*
	 * For a preview, which has these pages, in order, and the small mappings. It omits what is
	 * volatile. Both are NULL for a whole state.
	 */
	const range_list *wanted, *volatile_ranges;
};

/* Fills the state's mappings and runs. Its `files` say where the source has those mapped. */
int dump_memory(struct dump *dump, const struct dump_source *source, struct saved_state *state);

void dump_free(struct dump *dump);
