/*
 * Software recorders' histories, kept past the end of their threads, images and processes so that
 * a client need not stop the program to save them.
 */
#pragma once

#include "protocol/history.h"
#include "server/history/journal.h"
#include "server/trace/recorder.h"

struct history {
	uint64_t id;
	enum history_kind kind;
	pid_t tid;
	unsigned execs;
	char name[16], *program;
	const struct arch *arch;
	struct trace_request request;
	struct journal *journal; /* the recorder's while it is live, and then `copy` */
	struct journal copy;
	struct recorder *recorder; /* while it is live */
	addr_t start;		   /* of a replay's, which is given whole; else zero */

	struct process_histories *process;
	uint64_t cost; /* what it counts against the limit; zero if it is never dropped */
	struct history *prev, *next, *older, *newer;
	UT_hash_handle hh;
};

struct process_histories {
	struct archive *archive;
	pid_t pid;
	unsigned execs, live;
	struct history *all, *droppable; /* oldest first */
	uint64_t cost, dropped;
	UT_hash_handle hh;
};

/* Starts zeroed. */
struct archive {
	uint64_t limit; /* on the cost of one process's droppable histories */
	uint64_t last_id;
	struct process_histories *processes;
	struct history *histories;
};

/* Adds a history of kind HISTORY_LIVE for a thread. NULL if memory ran out. */
struct history *archive_add(struct recorder *recorder, struct journal *journal);

/* The same for one of kind HISTORY_ENDED, which the caller fills from a replay. */
struct history *archive_add_replayed(struct archive *archive, pid_t pid, pid_t tid);

/* Takes the thread's name, for which it is too late once the thread has been reaped. */
void history_update_name(struct history *live);

/* Copies a live history to `*frozen`, which is NULL at first. False if memory ran out. */
bool history_freeze(struct history *live, struct history **frozen);

/* Takes a copy of the journal, and lets go of the recorder. */
void history_end(struct history *live, enum history_kind kind);

/* From now on it may be dropped to keep within the limit, and so the caller must forget it. */
void history_make_droppable(struct history *history);

struct process_histories *archive_find_process(const struct archive *archive, pid_t pid);
struct history *archive_find(const struct archive *archive, uint64_t id);

/* Frees a process's histories, unless one of them is live. */
void archive_drop(struct archive *archive, pid_t pid);
void archive_free(struct archive *archive);
