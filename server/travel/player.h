/* Playing a replay forwards, and checking it against the recording on the way. */
#pragma once

#include "base/error.h"
#include "server/travel/stage.h"

struct player {
	struct stage stage;
	struct timeline *timeline;

	/* What a replay is compared with at the last moment, if there is `live` or a digest. */
	struct space *live;
	struct memory_check live_check;

	/* Asked now and then during a long play. Optional. */
	bool (*is_interrupted)(void *context);
	void *context;
	uint64_t next_look;

	struct interval *failed; /* in which the last play failed */
	struct error error;
};

/*
 * Plays up to the moment `until`, or the first hit if the search says so. May replace the replay.
 * Fails with -EINTR, at a moment of the history; or with -EILSEQ for a divergence, -ESRCH for a
 * process that has died, or another code, and the replay is then spoiled.
 */
int player_play(struct player *player, struct replay **replay, uint64_t until,
		struct search *search, bool is_interruptible);

/*
 * Runs one thread of a spoiled replay, as for a call that the client has set up. It reaches nothing
 * outside its own memory. The search's hit is why it stopped, if not for a step or an interrupt.
 */
int player_divert(struct player *player, struct replay *replay, pid_t tid, bool is_step,
		  struct search *search, struct buffer *output);
