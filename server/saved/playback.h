/*
 * Playing part of a history forwards once, to collect what nobody recorded: branches, the hits of
 * tracepoints, and writes. It goes in batches, and the client takes what each has collected.
 */
#pragma once

#include "server/saved/branches.h"
#include "server/saved/writes.h"
#include "server/tracepoint/experiment.h"
#include "server/travel/travel.h"

struct playback_request {
	struct branch_request branches; /* with no reach, all its moments are played untraced */
	struct range watched;		/* may be empty */
	bool tells_code;
};

enum playback_pause {
	PAUSED_FOR_ROOM,
	PAUSED_AT_BREAKPOINT, /* of the client's; see the search's hit */
	PAUSED_FOR_CODE,      /* see `placement` */
	PAUSED_AT_END,
};

/* Starts zeroed. */
struct playback {
	struct travel *travel;
	struct experiment *experiment;
	struct follower follower;
	struct search search;
	stop_point_list points; /* whose actions belong to the client's */

	range_list stretches;
	size_t next_stretch;
	uint64_t clock, end; /* all before `clock` has been played or skipped */
	size_t next_placement;
	const struct placement *placement;

	bool traces;
	struct branches branches;
	struct writes writes;
	uint64_t deadline; /* of the batch */
};

/* The travel's history has a stage. playback_free() may follow even a failure. */
int playback_start(struct playback *playback, struct travel *travel, struct experiment *experiment,
		   struct archive *archive, const struct playback_request *request,
		   struct error *error);

/* Plays one batch. Returns an enum playback_pause. */
int playback_advance(struct playback *playback, struct error *error);

/* Leaves it zeroed. */
void playback_free(struct playback *playback);
