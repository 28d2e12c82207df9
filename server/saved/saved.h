/*
 * A history that is opened from a file, for a client to move about in. At first it shows the
 * preview, and the log is read and replayed only once the client needs more.
 */
#pragma once

#include "server/saved/format.h"
#include "server/saved/sandbox.h"
#include "server/travel/travel.h"

/* An image of the history, as the client has it. */
struct saved_image {
	char *path; /* on this machine */
	char *name; /* for the debugger */
};

/* Starts zeroed. */
struct saved {
	ARRAY(struct saved_image) images; /* the caller adds these first, in the history's order */

	struct travel *travel;
	struct stream stream;
	struct saved_head head;
	struct saved_state preview;
	struct sandbox sandbox;
	struct snapshot_store store;
	ARRAY(const struct saved_image *) images_by_file;

	bool has_read_log, cannot_wake;
	int log_status;
	struct error error; /* why the log cannot be read */
};

/*
 * Gives a `travel` that has no history this one, and leaves the client at its opening.
 * saved_close() may follow even a failure.
 */
int saved_open(struct saved *saved, struct travel *travel, const char *path, struct error *error);
void saved_close(struct saved *saved);

/* Readies the timeline and the stage, if that has not been done. */
int saved_read_log(struct saved *saved, struct error *error);

/* Whether the client is at the opening, and what it sees has no process. */
static inline bool saved_is_previewing(const struct saved *saved)
{
	return !travel_replay(saved->travel) || !travel_replay(saved->travel)->replica.pid;
}

/* Puts a replay in the preview's place. False, once it has said why, if there can be none. */
bool saved_wake(struct saved *saved);

/* Of a preview, as much as it has. `*is_omitted` says whether a replay would have more. */
size_t saved_read_preview(struct saved *saved, struct range range, void *data, bool *is_omitted);

/* As travel_move(), but a history that has failed leaves the client at the opening if it can. */
bool saved_move(struct saved *saved, const struct move *move, struct outcome *outcome);

/* What the client is told of such a stop. */
struct outcome saved_outcome(const struct saved *saved, const struct saved_stop *stop);

/* NULL for a file that is no image, or for none. */
static inline const struct saved_image *saved_image_of(const struct saved *saved, unsigned file)
{
	return file ? saved->images_by_file.items[file - 1] : NULL;
}
