/* A process that the stub has told of, and its threads, each with its place in the recording. */
#pragma once

#include "client/capture/mapped_code.h"
#include "client/capture/snapshot.h"

struct followed_thread {
	pid_t tid;
	struct recorded_thread *recorded;
	uint64_t listing; /* the number of the last listing that had it */
	bool is_archived; /* the stub keeps its history */
	bool has_history; /* that history has been fetched */

	/* The rest is for a thread that the stub keeps no history of, and so is stored in pieces.
	 */
	addr_t start; /* of the piece being recorded, or zero if that is unknown */
	uint64_t buffer_size;
	uint64_t first_hit; /* of that piece */
	bool is_ending;	    /* it is exiting, and all of it is stored */
	bool is_past_fault; /* new pieces go to its `later_pieces` */
	UT_hash_handle hh;
};

struct followed_process {
	pid_t pid;
	struct target *target;
	struct recording *recording;
	struct recorded_process *recorded; /* NULL once it is stored or discarded */
	struct followed_thread *threads;
	target_thread_list listed; /* at the last listing */
	uint64_t listings;

	struct mapped_code code; /* as it now is; only pieces and probes need that */
	unsigned execs;
	bool is_replayed; /* its threads are learnt of as they run */
	bool is_let_go;	  /* because tracing it would change what it does */

	struct snapshot_draft *draft; /* taken at the fault with this serial number, or NULL */
	uint64_t draft_serial;
	UT_hash_handle hh;
};

/* Adds it to the fetcher's recording. NULL if memory ran out. */
struct followed_process *followed_create(struct image_fetcher *fetcher, pid_t pid);
void followed_free(struct followed_process *process);

/* The newest thread with that id, or NULL. */
struct followed_thread *followed_find(const struct followed_process *process, pid_t tid);

/* Follows a thread that the recording has already. NULL if memory ran out. */
struct followed_thread *followed_adopt(struct followed_process *process,
				       struct recorded_thread *recorded);

/* Adds one, in place of any older thread with that id. NULL if memory ran out. */
struct followed_thread *followed_add(struct followed_process *process, pid_t tid);

void followed_rename(struct followed_thread *thread, struct scanner name);

/* Lists the threads of the process, which must be the selected one, to learn of new ones. */
int followed_update(struct followed_process *process, struct error *error);
/* The same, but it may learn of that one thread alone. */
int followed_update_one(struct followed_process *process, pid_t tid, struct error *error);
