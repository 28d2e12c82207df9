/*
 * The empty process that all the replicas of a saved history descend from. Its code may be a
 * stranger's, so it has no descriptors, and a seccomp filter lets it change only its own memory.
 */
#pragma once

#include "base/error.h"
#include "server/travel/recording.h"

/* Starts zeroed. */
struct sandbox {
	struct replica root;
	struct watchdog watchdog;
};

/*
 * Opens `workspace` at `range`, and gives the root the half that is for replays. The page below
 * that half is the stub's too. sandbox_close() may follow even a failure.
 */
int sandbox_open(struct sandbox *sandbox, struct waiter *waiter, struct workspace *workspace,
		 struct range range, struct error *error);

/* Ends every replica, and reaps them. */
void sandbox_close(struct sandbox *sandbox);
