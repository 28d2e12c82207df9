/*
 * The history of one process: snapshots, and all that a replay needs to get from each to the next.
 *
 * A moment is a number on the clock, which ticks once for each instruction of any thread. The state
 * at a moment includes the events of that moment that take no tick.
 */
#pragma once

#include "base/buffer.h"
#include "server/travel/backing.h"
#include "server/travel/snapshot.h"

enum {
	TIMELINE_MOST_SNAPSHOTS = 256 /* each is a process, and has a descriptor in the stub */
};

enum travel_event_kind {
	TRAVEL_TURN,  /* the thread is the one that runs */
	TRAVEL_EDIT,  /* the debugger or the stub has changed it, or the memory */
	TRAVEL_BIRTH, /* it is new */

	/* These take the place of the running thread's next instruction, and take its tick. */
	TRAVEL_INSTRUCTION, /* one that the stub saw run */
	TRAVEL_REPETITIONS, /* some of those of a string instruction */
	TRAVEL_DEATH,
	/* With these two, the thread has not reached the instruction at its PC. */
	TRAVEL_RESTART, /* the end of a system call that had been interrupted */
	TRAVEL_SIGNAL,	/* the entry to a handler */
};

/* A change of mappings, as a replay makes it. */
struct remap {
	struct syscall_call call;
	long result;
	int fd;	       /* a held file to fill a new mapping from, or -1 */
	unsigned file; /* its number, or that of the one that the event's patch was copied from */
};

/* Something that the stub has to do in a replay. The pointers are optional, and its own. */
struct travel_event {
	uint64_t clock;
	uint64_t time; /* clock_now(), when it was logged */
	enum travel_event_kind kind;
	pid_t tid, runner;  /* whom it is about, and who runs once it has happened */
	bool is_at_call;    /* the thread that ran until now stands at a system call */
	bool needs_landing; /* even so, a replay would not stop there by itself */
	uint64_t digest;    /* of that thread's registers; zero if there is none */

	struct general *general;
	struct blob *extended;
	struct remap *remap;
	patch_list patches;
	siginfo_t *signal;
};

/* From one snapshot to the next. */
struct interval {
	uint64_t start, time;
	pid_t runner;
	struct snapshot snapshot; /* may have been dropped, unless it is the first or `is_forced` */
	bool is_forced;		  /* a replay cannot get here from the interval before */
	ARRAY(struct travel_event) events;
	struct buffer inputs; /* struct input, oldest first */
	uint64_t log_size, snapshot_size;
	uint64_t verified_until; /* replays have matched the recording at all earlier moments */
	struct interval *prev, *next;
};

/* The code in `range` is not the same before and after a moment. */
struct code_change {
	uint64_t clock;
	struct range range;
};

/* Starts zeroed, but for the limits. */
struct timeline {
	uint64_t limit, size;
	uint64_t clock; /* the present */
	pid_t runner;	/* zero if that thread has ended */
	struct interval *intervals;
	size_t snapshot_count, most_snapshots;
	uint64_t signals; /* that handlers have been entered for */
	ARRAY(struct code_change) code_changes;
	struct held_files files;
	placement_list placements; /* of code, from files that are images */
	ARRAY(pid_t) zombies;	   /* of snapshots, for the program to reap */

	struct travel_mode mode;
	bool is_written_unseen;		    /* as in struct source */
	uint8_t filter[TRAVEL_FILTER_SIZE]; /* of all the memory that was ever volatile */
	unsigned filter_version;
	range_list uncopied; /* volatile memory of which a replay has only what the program read */
};

static inline struct interval *timeline_newest(const struct timeline *timeline)
{
	return timeline->intervals ? timeline->intervals->prev : NULL;
}

static inline uint64_t timeline_start(const struct timeline *timeline)
{
	return timeline->intervals ? timeline->intervals->start : timeline->clock;
}

static inline uint64_t interval_end(const struct timeline *timeline,
				    const struct interval *interval)
{
	return interval->next ? interval->next->start : timeline->clock;
}

static inline bool travel_event_ticks(const struct travel_event *event)
{
	return event->kind >= TRAVEL_INSTRUCTION;
}

/* The last interval that starts at or before a moment of the history. */
struct interval *timeline_find(const struct timeline *timeline, uint64_t clock);

/* The latest tick of a thread before `clock`. False if the history has none. */
bool timeline_previous_tick(const struct timeline *timeline, pid_t tid, uint64_t clock,
			    uint64_t *tick);

/* The same for its first at or after `clock`. */
bool timeline_next_tick(const struct timeline *timeline, pid_t tid, uint64_t clock, uint64_t *tick);

/* Each takes what it is given, even on failure, which is for want of memory. */
bool timeline_add_snapshot(struct timeline *timeline, struct snapshot *snapshot, bool is_forced);
bool timeline_add_event(struct timeline *timeline, struct travel_event *event);

/* Whether an input, with `room` bytes from its start, is well formed and within those moments. */
bool input_is_sound(const struct input *input, size_t room, struct range moments);

/* Adds the well-formed inputs at the start of an untrusted log that came before `clock`. */
bool timeline_add_inputs(struct timeline *timeline, const uint8_t *log, size_t size,
			 uint64_t clock);
bool timeline_add_code_change(struct timeline *timeline, struct range range);

/* A thread that was taken to be in a system call has yet to make it. */
void timeline_cancel_call(struct timeline *timeline);

/* Says how much memory the newest snapshot holds that the program no longer shares. */
void timeline_charge_snapshot(struct timeline *timeline, uint64_t size);

/* Brings it within its limits. True if that made the history shorter. */
bool timeline_trim(struct timeline *timeline);

/* A replay then gets to the interval from an earlier one. */
void timeline_drop_snapshot(struct timeline *timeline, struct interval *interval);

/* Drops an interval, those before it, and those after it up to the next that has a snapshot. */
void timeline_drop_through(struct timeline *timeline, const struct interval *last);

/* Drops the whole history. The clock goes on. */
void timeline_clear(struct timeline *timeline);

void travel_event_free(struct travel_event *event);
