/* Taking threads, and the recorder's memory, out of a recording. */
#pragma once

#include "server/travel/recording.h"

/* Gives the thread back its inner engine, and frees the member. */
void members_remove(struct travel_thread *member);

/* Drops the history and the workspace. Both start afresh at the next resume. */
void members_withdraw(struct recording *recording);

/* Ends the recording and drops the history. Any thread that has not ended must be stopped. */
void members_dismiss(struct recording *recording);
