/* Recording one process for time travel: the engine of its threads. */
#pragma once

#include "server/travel/recording.h"

/* All threads of the process are stopped. Its history begins when one is next resumed. */
int recorder_start(struct recording *recording, struct process *process, struct error *error);

/* The client is about to leave a stop, to which it may come back. */
void recorder_note_client_stop(struct recording *recording);

/* Logs all that the stopped program's state owes to the history. False if there is none. */
bool recorder_catch_up(struct recording *recording);

/* As the tracer's hooks of these names. */
void recorder_on_thread_born(struct recording *recording, struct thread *thread);
void recorder_on_thread_leaving(struct recording *recording, struct thread *thread);
