/* Which of a history's snapshots are worth their size in a file. */
#pragma once

#include "server/travel/timeline.h"

/*
 * Drops the snapshots that are not, and the oldest part of the history if it would need too many or
 * has lost one. `opening` is the moment that a user will go back from.
 */
void choose_snapshots(struct timeline *timeline, uint64_t opening);
