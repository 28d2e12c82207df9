/* The threads of the target, each with its place in the recording. */
#pragma once

#include "client/capture/target.h"
#include "client/recording/recording.h"

struct followed_thread {
	pid_t tid;
	struct recorded_thread *recorded;
	addr_t start;	     /* of the piece being recorded, or zero if that is unknown */
	uint64_t first_hit;  /* of that piece */
	uint64_t buffer_use; /* of its stored pieces */
	bool is_listed;
	bool is_ending; /* all of it is stored */
	UT_hash_handle hh;
};

/* Starts zeroed, but for the first two. */
struct followed {
	struct target *target;
	struct recording *recording;
	struct followed_thread *threads;
	target_thread_list listed; /* at the last update */
};

/* NULL if no update has seen it. */
struct followed_thread *followed_find(const struct followed *followed, pid_t tid);

/* Learns of new threads, and of new names. */
int followed_update(struct followed *followed, struct error *error);
/* The same, but it may learn of that one thread alone. */
int followed_update_one(struct followed *followed, pid_t tid, struct error *error);

/* A thread that has not been stored to its end is marked as cut short. */
void followed_finish(struct followed *followed);
