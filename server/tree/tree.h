/*
 * Following a process and all its descendants for a client that wants only those that fail. The
 * others are recorded, run and forgotten with no packet. doc/protocol.md describes the packets.
 */
#pragma once

#include "server/trace/archive.h"
#include "server/tree/sites.h"

struct tree {
	struct tracer *tracer;
	struct archive *archive;
	struct hook hooks[6];

	pid_t root; /* zero while no tree is followed */
	enum tree_keep keep;
	uint64_t born;
	uint64_t stop_deadline; /* while the client waits for every thread to stop */
	struct member *members; /* by id, oldest first */
	struct site_files files;

	void (*on_forget)(void *context, pid_t pid); /* optional */
	void *context;
};

void tree_init(struct tree *tree, struct tracer *tracer, struct archive *archive);

/* `root` is stopped. */
int tree_follow(struct tree *tree, struct process *root, enum tree_keep keep);

/* Stops following. The processes stay traced. */
void tree_end(struct tree *tree);

/* NULL if there is none. */
struct member *tree_find(const struct tree *tree, pid_t pid);

/* Whether the client would keep the process, if it ended with that status or by that signal. */
bool tree_would_keep(const struct tree *tree, pid_t pid, bool is_signal, int value);

/* Frees the record and the histories of a process that has ended or been let go. */
void tree_forget(struct tree *tree, pid_t pid);

/* Notes the ends of processes that wait to be reported, and drops those of no interest. */
void tree_sift_exits(struct tree *tree);

/* The thread's event is about to be reported. */
void tree_note_report(struct tree *tree, const struct thread *thread);
