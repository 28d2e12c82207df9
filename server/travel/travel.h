/* Time travel for one process at a time: its recording, and the client's visits to its past. */
#pragma once

#include "server/travel/navigator.h"
#include "server/travel/recording.h"

struct travel {
	struct tracer *tracer;
	pid_t pid; /* whose history it is, even after that has ended; zero for none */
	struct recording recording;
	struct hook born_hook, leaving_hook;

	struct navigator navigator;
	unsigned stage_version; /* that of the workspace in which the stage was opened */
	bool is_visiting;	/* the real program has not run since the client left the present */
	bool is_in_past;	/* and the client has not come back */
	stop_point_list points; /* the client's, while it is in the past */
	bool has_seen_signal;	/* the one that comes at the present moment, if any does */
	struct general undiverted; /* the registers of `diverted` before the client changed them */
	pid_t diverted;
	struct range client_memory; /* see client_memory.h */
};

enum move_kind {
	MOVE_CONTINUE,
	MOVE_STEP,
	MOVE_TO,
};

struct move {
	enum move_kind kind;
	bool is_backwards;
	pid_t tid;	    /* the thread that steps */
	bool is_alone;	    /* the client expects to hear of no other */
	struct range range; /* a step goes on for as long as the PC is in here */
	uint64_t clock;	    /* for MOVE_TO */
};

struct outcome {
	enum arrival arrival;
	struct hit hit;
	pid_t tid; /* to report it for */
};

/* NULL if memory ran out. */
struct travel *travel_create(struct tracer *tracer);
void travel_free(struct travel *travel);

/* All threads of the process are stopped. Replaces any history of a process that has ended. */
int travel_start(struct travel *travel, struct process *process, uint64_t limit, bool shuffles,
		 struct error *error);

/* Comes back to the present, ends the recording and drops the history. */
void travel_stop(struct travel *travel);

/* The moment that the client is at. */
uint64_t travel_when(const struct travel *travel);

/* Leaves the present, where all threads must be stopped. False if there is no past. */
bool travel_begin_visit(struct travel *travel);

/*
 * During a visit. What goes wrong is among the recording's notices, and the client is then taken to
 * the oldest moment that is left. False if there is none, not even the present; nothing may then be
 * shown.
 */
bool travel_move(struct travel *travel, const struct move *move, struct outcome *outcome);

/* Readies the navigator for the recording's workspace and history. False if memory ran out. */
bool travel_open_stage(struct travel *travel);

/* Comes back to the present if need be, before the real program runs. */
void travel_end_visit(struct travel *travel);

/* What the client sees, while it is in the past. */
static inline struct replay *travel_replay(const struct travel *travel)
{
	return travel->navigator.current;
}

/* The client is about to change a thread's registers there. The next move forgets every change. */
void travel_note_edit(struct travel *travel, pid_t tid);

/* Whether going forwards would run what the client has set up, and not the history. */
bool travel_is_diverted(struct travel *travel);
