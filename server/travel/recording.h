/*
 * What the parts of the recorder share. Threads take turns: only the holder of the turn runs the
 * program's code, so one clock orders all that they do.
 */
#pragma once

#include "base/error.h"
#include "server/process/rseq.h"
#include "server/process/throttle.h"
#include "server/process/tracer.h"
#include "server/translate/answer.h"
#include "server/translate/links.h"
#include "server/translate/regions.h"
#include "server/travel/timeline.h"

enum call_state {
	CALL_NONE,
	CALL_UNDER_WAY,
	CALL_RETURNED, /* and is not logged yet, which waits until no thread holds the turn */
};

/* A recorded thread. */
struct travel_thread {
	struct engine engine;
	struct recording *recording;
	struct thread *thread;
	struct thread_area area;
	struct journal journal; /* holds no words, but tells the answerer when it is in the cache */
	struct throttle throttle;
	struct rseq_stepper rseq;
	struct rseq_registration registration;
	unsigned filter_version;

	struct general known; /* its registers, as a replay has them */
	bool is_edited;	      /* a client has written to them since */

	enum call_state call_state;
	struct syscall_call call;
	bool is_restart; /* the call began before the thread's last logged event */
	bool is_native_call;
	bool is_redirected;	  /* its output is in the area's scratch */
	bool is_in_unmapped_call; /* it counts in `unmapped_calls` */
	struct blob *extended;	  /* its registers of that kind, while it is in the kernel */

	bool is_rewound; /* it was last resumed to make an interrupted call afresh */
	struct general interrupted;

	bool is_unrecorded; /* it runs beside LeakSanitizer's helper, whose writes no log has */
	bool is_exiting, is_exit_known;
	addr_t id_word; /* which the kernel clears at that exit */

	uint64_t entered_at; /* the clock when it last entered the cache */
	bool must_step, asked_indirectly, is_stepping_over, is_step_known;
	struct step_effects step; /* of the instruction that it is running in place */
	siginfo_t signal;	  /* that it is being given */

	struct travel_thread *prev, *next;
	struct travel_thread *previous_waiting, *next_waiting;
	struct travel_thread *previous_returned, *next_returned;
};

/* The memory that time travel adds to the program. Its second half is for replays. */
struct workspace {
	bool is_open;
	unsigned version; /* changes when it is closed */
	struct arena arena;
	struct arena_mapping mapping;
};

struct recording_counts {
	uint64_t snapshots, forced_by_calls, turns, failed_replays;
};

struct recording {
	struct process *process; /* NULL unless it is on */
	struct space *space;	 /* NULL until it is set up, at the next resume */
	struct space_observer observer;
	struct timeline timeline;
	struct workspace workspace;
	struct travel_thread *members;
	unsigned unmapped_calls; /* system calls under way that must not find the workspace there */

	struct cache cache;
	bool is_providing; /* it translates for a stopped thread */
	struct answerer answerer;
	struct syscall_catches catches; /* what the cache's table of calls was made for */
	range_list volatile_ranges, kernel_ranges, volatile_code;
	bool may_have_unforked; /* memory that a fork leaves out or wipes */

	struct service service;
	struct travel_thread *holder, *waiting, *returned;
	struct travel_thread *last_holder;
	bool was_contended; /* others were waiting when the turn was last given up */
	bool shuffles;
	uint64_t random, turn_end;

	/* For a history that is to be saved. */
	bool is_portable, is_quiet;
	unsigned cpu_level;	/* as in struct travel_mode */
	struct range inherited; /* from its parent's workspace, and yet to be unmapped */
	void (*before_exit)(struct travel_thread *member, int status); /* optional */
	void (*choose_limit)(struct recording *recording); /* optional; before each trim */

	bool is_abandoned;   /* the process is about to end, and nobody wants its history */
	bool needs_snapshot; /* something has happened that the log does not explain */
	uint64_t snapshot_time, snapshot_cost;
	uint64_t resident_pages; /* private ones, at the last snapshot */
	struct recording_counts counts;

	struct error last_notice;
	struct buffer notices; /* for the client, a line each */
	bool has_said_full;
};

static inline struct travel_thread *member_of_engine(struct engine *engine)
{
	return CONTAINER_OF(engine, struct travel_thread, engine);
}

static inline struct travel_area *member_area(const struct travel_thread *member)
{
	return travel_area_of(member->area.view);
}

static inline struct range workspace_half(const struct workspace *workspace, bool is_for_replays)
{
	uint64_t size = range_size(workspace->arena.cache) / 2;

	return range_at(workspace->arena.cache.start + is_for_replays * size, size);
}
