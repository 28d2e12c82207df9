/*
 * The three kinds of part in a saved history, each with the one function that writes and reads it.
 * A part that was read with no fault is safe to replay. doc/recording-format.md has the layout.
 */
#pragma once

#include "server/saved/coder.h"
#include "server/travel/timeline.h"

/* Where the debugger finds a thread stopped. */
struct saved_stop {
	uint64_t clock;
	pid_t tid;
	siginfo_t signal; /* zeroed if there is none */
};

/* One of the timeline's held files. An image is kept beside the history, and any other inside. */
struct saved_file {
	bool is_image;
	struct range extent; /* the offsets that are kept */
	uint64_t stored_at;
};

struct thread_name {
	pid_t tid;
	char text[16];
};

typedef ARRAY(struct thread_name) thread_name_list;

/* What is needed before any replay. */
struct saved_head {
	pid_t pid;
	uint64_t first, clock;
	struct saved_stop opening, last;
	struct range workspace;
	addr_t stack_floor; /* the lowest address that the first thread's stack came to have */
	unsigned program;   /* among the files, or zero */
	struct buffer auxv;
	thread_name_list names; /* oldest first */
	ARRAY(struct saved_file) files;
	uint64_t preview_at; /* of the state at `opening`, or zero if there is none */
	uint64_t log_at;
};

struct saved_mapping {
	struct range range;
	int protection;
	bool is_stack;
};

/* Memory whose bytes lie one after another in the stream. */
struct page_run {
	struct range range;
	uint64_t stored_at;
};

/*
 * A process at one moment. Each list is in order of address, with no overlaps. A byte is that of a
 * run; or else it is omitted; or else that of a file; or else zero.
 */
struct saved_state {
	thread_state_list threads;
	addr_t program_break;
	ARRAY(struct saved_mapping) mappings;
	placement_list files;
	ARRAY(struct page_run) runs;
	range_list omitted; /* only a preview has any */
};

/* The item of one of a state's lists that holds `at`, or NULL. */
#define STATE_ITEM_AT(array, at) \
	({ \
		size_t index_ = array_lower_bound(array, each, each->range.end <= (at)); \
		index_ < (array)->count && (array)->items[index_].range.start <= (at) \
			? &(array)->items[index_] \
			: NULL; \
	})

/* The head has the timeline's placements, and the ranges that it has no copy of. */
void format_head(struct coder *coder, struct saved_head *head, struct timeline *timeline);
void format_state(struct coder *coder, const struct saved_head *head, struct saved_state *state);

/* The rest of the timeline, and what its memory is to be at the end. */
void format_log(struct coder *coder, const struct saved_head *head, struct timeline *timeline,
		struct memory_check *last_check);

/* Empty if it is not known. */
const char *saved_head_thread_name(const struct saved_head *head, pid_t tid);

void saved_head_free(struct saved_head *head);
void saved_state_free(struct saved_state *state);
