/* Playing a saved history, to give its threads the pieces and hits that a recorder would have. */
#pragma once

#include "client/capture/probe_requests.h"
#include "client/replay/replayer.h"
#include "protocol/playback.h"

struct recorded_write {
	uint64_t moment;
	pid_t tid;
	addr_t pc;
	struct code_map *map; /* the recording's */
	uint8_t old[PLAYBACK_MOST_WATCHED], new[PLAYBACK_MOST_WATCHED];
};

struct write_list {
	ARRAY(struct recorded_write) newest;
	uint64_t dropped;
};

struct playback_request {
	uint64_t reach;	   /* the newest instructions of each thread to make pieces of, or zero */
	uint64_t end;	   /* a moment */
	pid_t tid;	   /* the only thread to make pieces of, or zero */
	bool stays_near;   /* see PLAYBACK_STAYS_NEAR */
	uint64_t deadline; /* by clock_now(), or zero */

	probe_request_list *probes; /* may be NULL */
	struct range watched;	    /* may be empty */
	struct write_list *writes;
};

/*
 * The replayer is for that process. What is collected is true only if
 * this succeeds, so a failure leaves the threads with no pieces.
 */
int playback_run(struct replayer *replayer, struct recorded_process *process,
		 const struct playback_request *request, struct error *error);

/* Adds to the recording the code that the process has at the opening. It replays nothing. */
int playback_read_code(struct replayer *replayer, struct recorded_process *process,
		       struct code_map **map, struct error *error);

/* Fails unless each probe has its place in some saved history of the recording. */
int playback_check_probes(struct recording *recording, probe_request_list *probes,
			  struct error *error);
