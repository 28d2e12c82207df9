/* Making a process that has the memory of a saved state. */
#pragma once

#include "server/saved/format.h"

struct restore_source {
	struct replica *root; /* of a sandbox */
	struct stream *stream;
	const struct saved_head *head;
	const struct held_files *files;
};

/* Reorders the state's runs. -EBADMSG if it is damaged, and -EFBIG past `most_memory`. */
int restore_memory(const struct restore_source *source, struct saved_state *state,
		   uint64_t most_memory, struct replica *replica);
