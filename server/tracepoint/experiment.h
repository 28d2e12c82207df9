/* A tracing experiment: its tracepoints, its variables, and the frames of its latest run. */
#pragma once

#include "server/process/tracer.h"
#include "server/tracepoint/backlog.h"
#include "server/tracepoint/tracepoint.h"
#include "server/tracepoint/variables.h"

enum run_end {
	RUN_NEVER_STARTED,
	RUN_STOPPED,
	RUN_FILLED_BUFFER,
	RUN_LOST_CLIENT,
	RUN_REACHED_PASS_COUNT,
	RUN_FAILED,
};

/* A `while-stepping` action in progress. */
struct stepping {
	pid_t tid;
	struct tracepoint *tracepoint;
	uint64_t steps_left;
};

struct experiment {
	struct tracer *tracer;
	struct hook hit_hook, step_hook;
	struct space_observer observer;
	struct tracepoint_owner owner;
	tracepoint_table tracepoints;
	variable_table variables;
	ARRAY(struct range) constant_memory; /* read-only: frames show the live bytes */
	struct frames frames;
	bool outlives_client;
	struct buffer user, notes;

	struct space *space;	 /* NULL unless it is running */
	bool is_of_replay;	 /* nothing is inserted, and its hits are brought to it */
	const struct arch *arch; /* of the frames */
	unsigned register_count;
	ARRAY(struct stepping) steppings;
	struct buffer blocks; /* of the frame being made */
	struct backlog backlog;
	ARRAY(struct tracepoint *) tagged; /* by tag, counted from `last_old_tag` */
	uint32_t last_old_tag;		   /* of the runs before this one */

	int64_t start_time, stop_time;
	enum run_end end;
	unsigned end_tracepoint;
	struct buffer end_note;
};

void experiment_init(struct experiment *experiment, struct tracer *tracer);
void experiment_free(struct experiment *experiment);

/* Stops it, and forgets the tracepoints, the variables and the frames. */
int experiment_reset(struct experiment *experiment);

/* Starts a fresh run. A frame's registers are the first `register_count` of the architecture. */
int experiment_start(struct experiment *experiment, struct space *space, unsigned register_count,
		     struct error *error);

/* Does nothing unless it is running. `note` may be NULL. */
void experiment_stop(struct experiment *experiment, enum run_end end, const char *note);

/* Has a running experiment take account of a new tracepoint, or of a change to `is_enabled`. */
int experiment_update(struct experiment *experiment, struct tracepoint *tracepoint,
		      struct error *error);

/* Takes in the hits that made no stop. Until then, frames, counts and variables lag behind. */
void experiment_catch_up(struct experiment *experiment);

struct replayed_thread;

void experiment_take_replayed_hit(struct experiment *experiment,
				  const struct replayed_thread *thread);

/* As qTStatus gives it, less the leading T. */
void experiment_describe_status(const struct experiment *experiment, struct buffer *out);
