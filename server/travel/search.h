/* Looking for the client's breakpoints, watchpoints and signals in a stretch of the history. */
#pragma once

#include "server/history/block.h"
#include "server/process/breakpoint.h"
#include "server/travel/replay.h"

struct stop_point {
	struct watch watch; /* of no kind for a software breakpoint */
	struct breakpoint_actions actions;
};

typedef ARRAY(struct stop_point) stop_point_list;

enum hit_kind {
	HIT_NONE,
	HIT_BREAKPOINT,
	HIT_WATCH,
	HIT_SIGNAL,
};

struct hit {
	enum hit_kind kind;
	uint64_t tick; /* of the instruction that it is at, or that made the access */
	pid_t tid;
	struct watch watch;
	siginfo_t signal;
	addr_t pc;	   /* for a watchpoint, of that instruction */
	bool is_uncertain; /* the watched bytes may only have been near those that it wrote */
};

/* Follows all that a replay does during a search. */
struct follower {
	/* True if it has dealt with the hit, so that the search goes on as if there were none. */
	bool (*take_hit)(struct follower *follower, const struct hit *hit);

	/* Around each run or event that can take ticks. `event` is NULL for a run. */
	void (*before)(struct follower *follower);
	void (*after)(struct follower *follower, const struct travel_event *event);

	/* Between those, if the stage logs blocks. `count` instructions ran, and led to `next`. */
	void (*ran)(struct follower *follower, const struct block *block, unsigned count,
		    addr_t next);
};

struct search {
	const stop_point_list *points;
	bool has_no_breakpoints; /* those among the points do not count */
	uint64_t passed_signals;
	pid_t only;	     /* if it is not zero, other threads hit nothing */
	bool ends_at_first;  /* else `hit` is the last */
	uint64_t first_tick; /* a breakpoint before this one does not count */
	uint64_t first_signal_tick;
	struct hit hit;
	struct follower *follower; /* optional */
};

static inline bool stop_point_is_breakpoint(const struct stop_point *point)
{
	return point->watch.kind <= WATCH_EXECUTE;
}

/* Each of these takes a null search. */
static inline bool search_is_over(const struct search *search)
{
	return search && search->ends_at_first && search->hit.kind != HIT_NONE;
}

void search_note(struct search *search, struct hit hit);

/* Notes a breakpoint whose condition holds, where the running thread is about to run. */
void search_breakpoints(struct search *search, struct replay *replay);

/* Notes a watchpoint that the event's instruction, at `pc`, may have touched. */
void search_patches(struct search *search, const struct travel_event *event, addr_t pc);
void search_signal(struct search *search, const struct travel_event *event);

/* Notes a watchpoint whose bytes differ between two replays of the moment after `tick`. */
void search_changes(struct search *search, struct replay *one, struct replay *other, uint64_t tick);

/* Takes the actions, even on failure. Setting a breakpoint again replaces its actions. */
int stop_points_set(stop_point_list *points, struct watch watch,
		    struct breakpoint_actions *actions);
void stop_points_clear(stop_point_list *points, struct watch watch);
struct stop_point *stop_points_find(const stop_point_list *points, struct watch watch);
void stop_points_free(stop_point_list *points);
