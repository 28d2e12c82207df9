/*
 * A preview is the part of a state that a debugger reads before its first prompt. It lets a saved
 * history open at once, however long it is and however much memory the program had.
 */
#pragma once

#include "server/saved/dump.h"
#include "server/travel/recording.h"

/* Of the live program, all of whose threads are stopped. `thread` is the one to be shown. */
int preview_take(struct recording *recording, struct thread *thread, struct dump *dump,
		 struct saved_state *state);

/*
 * Copies as much from `address` on as the preview has. `*is_omitted` says whether more may be had
 * from a replay. A file that has no descriptor counts as omitted.
 */
size_t preview_read(const struct saved_state *state, struct stream *stream,
		    const struct held_files *files, struct range range, uint8_t *data,
		    bool *is_omitted);
