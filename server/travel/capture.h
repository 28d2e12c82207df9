/* Taking snapshots of the live program. */
#pragma once

#include "server/travel/recording.h"

/*
 * Takes one if it is needed or due, through a stopped thread that is outside any system call. No
 * other thread may hold the turn. A negative errno means that recording cannot go on.
 */
int capture_if_due(struct travel_thread *member, struct error *error);

/* What the program's memory is now, for replays to be compared with. False if memory ran out. */
bool capture_check(struct recording *recording, struct memory_check *check);

/* Appends the registers of every thread, as a replay has them. False if memory ran out. */
bool capture_threads(struct recording *recording, thread_state_list *threads);

/* Drops the history, and has the program reap those snapshots that were its children. */
void capture_drop_all(struct recording *recording, struct thread *injectable);
