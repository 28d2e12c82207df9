/* Making the branch histories of a replay's threads, as a recorder would have. */
#pragma once

#include "server/trace/archive.h"
#include "server/travel/navigator.h"

struct traced_thread {
	pid_t tid;
	uint64_t left;	/* ticks, while the plan is being made */
	uint64_t start; /* it is traced from this moment on */
	bool is_cut;	/* it ran before that too */

	struct history *history; /* in this batch, or NULL */
	addr_t pc;		 /* where the last batch left it, or zero */
	uint64_t marks;
	UT_hash_handle hh;
};

typedef ARRAY(pid_t) tid_list;

struct branch_request {
	struct range moments;
	uint64_t reach; /* the most ticks of each thread, which are its newest */
	enum trace_format format;
	tid_list tids; /* empty for all */
};

/* Starts zeroed, but for the first three. */
struct branches {
	struct navigator *navigator;
	struct archive *archive;
	pid_t pid;

	enum trace_format format;
	struct traced_thread *threads;
	ARRAY(uint64_t) starts; /* of those, in order */
	uint64_t words;		/* in this batch, roughly */
	bool has_failed;

	/* The run or the event that is under way. */
	struct traced_thread *runner; /* NULL if it is not traced */
	uint64_t clock;
	bool has_run_blocks;
	const struct travel_event *timed; /* the newest event whose time has been noted */
};

/* Appends the stretches of moments that have to be played, oldest first. False if memory ran out.
 */
bool branches_plan(struct branches *branches, const struct branch_request *request,
		   range_list *stretches);

/* The first moment after `clock` at which the tracing of a thread begins, or UINT64_MAX. */
uint64_t branches_next_start(const struct branches *branches, uint64_t clock);

/* NULL unless the thread that runs at this moment of the replay is traced. */
struct journal *branches_journal(struct branches *branches);

/* As the functions of struct follower. */
void branches_before(struct branches *branches);
void branches_after(struct branches *branches, const struct travel_event *event);
void branches_ran(struct branches *branches, const struct block *block, unsigned count,
		  addr_t next);

/* Leaves the histories that have been made since the last batch in the archive, to be read. */
void branches_end_batch(struct branches *branches);
void branches_free(struct branches *branches);
