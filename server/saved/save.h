/* Writing the history of one process to a file in memory. */
#pragma once

#include "server/saved/dump.h"
#include "server/travel/recording.h"

/* Starts zeroed. */
struct save {
	struct dump dump;
	struct saved_head head;
	struct saved_state preview;
	bool has_preview;
	thread_name_list names; /* of the newest threads that have ended */
};

/*
 * Makes the present the moment at which the history will open, with that thread shown, and stopped
 * by `signal` unless that is zero. All threads are stopped.
 */
int save_mark(struct save *save, struct recording *recording, struct thread *thread, int signal);

/*
 * Leaves the file in `save->dump.stream.fd`, and the history fit only to be dropped. It opens at
 * the mark if `uses_mark` and that is still in the history, and else at its end. `thread` and
 * `signal` are as above, for the end; `thread` is NULL if the process has gone.
 */
int save_write(struct save *save, struct recording *recording, pid_t pid, struct thread *thread,
	       int signal, bool uses_mark, struct error *error);

/* The thread is exiting, and its name will be gone. */
void save_note_name(struct save *save, pid_t tid);

/* Leaves it zeroed. */
void save_free(struct save *save);
