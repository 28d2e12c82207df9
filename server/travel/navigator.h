/* Moving about in a history: to a moment, by a step, or to the next or the previous hit. */
#pragma once

#include "server/travel/undo.h"

/* Starts zeroed, but for the player's timeline. */
struct navigator {
	struct player player;
	uint64_t clock;	      /* where the client is */
	uint64_t last;	      /* the latest moment that can be shown */
	bool is_live_at_last; /* the real program shows that one */
	struct replay *current;
	ARRAY(struct replay *) checkpoints;
	struct undo_log undo;
	uint64_t undo_length; /* how far back the next one is to reach */
	uint64_t fork_time;   /* in nanoseconds, lately */
};

enum arrival {
	ARRIVED,
	ARRIVED_AT_HIT, /* of the search */
	ARRIVED_AT_BEGIN,
	ARRIVED_AT_END,
	ARRIVED_INTERRUPTED,
};

/*
 * Each returns an enum arrival, and leaves `current` at `clock`, or NULL if the real program shows
 * that. A failure is as for player_play(), and nothing may be shown until another move succeeds.
 */
int navigator_go_to(struct navigator *navigator, uint64_t clock);
int navigator_forwards(struct navigator *navigator, uint64_t until, struct search *search);

/* Stops at the moment before an access to a watchpoint, or else at `until` or the start. */
int navigator_backwards(struct navigator *navigator, uint64_t until, struct search *search);

/* Only brings `current` to a moment, which has yet to be verified before it can be shown. */
int navigator_seek(struct navigator *navigator, uint64_t clock, bool is_interruptible);

/* Ends every replay. */
void navigator_clear(struct navigator *navigator);
