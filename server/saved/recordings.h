/* Time travel for every process of a followed tree. Each has a history of its own. */
#pragma once

#include "server/saved/save.h"
#include "server/tree/tree.h"

struct tree_recording {
	pid_t pid;
	struct recordings *owner;
	struct recording recording;
	struct save save;
	bool is_forgotten; /* by the tree; it is freed once its process has left it too */
	UT_hash_handle hh;
};

struct recording_settings {
	uint64_t limit;	      /* of each history */
	uint64_t total_limit; /* of all together */
	bool shuffles;
	unsigned cpu_level;
};

struct recordings {
	struct tree *tree;
	struct recording_settings settings;
	struct hook hooks[5];
	struct tree_recording *all; /* by id */
	bool has_failure;	    /* so the root is kept too */
};

/* NULL if memory ran out. */
struct recordings *recordings_create(struct tree *tree);

/* No process is left under run control. */
void recordings_free(struct recordings *recordings);

/* Records the tree's root, which is stopped, and all that it goes on to start. */
int recordings_start(struct recordings *recordings, struct process *root,
		     struct recording_settings settings, struct error *error);

/* NULL if there is none. */
struct tree_recording *recordings_find(const struct recordings *recordings, pid_t pid);
