/* A stub of our own that has one saved history open, at the fault or else at its end. */
#pragma once

#include "client/capture/images.h"

enum {
	REPLAYER_PATIENCE =
		24 * 60 * 60 * 1000 /* milliseconds; a replay may take as long as a run */
};

struct replayer {
	struct target target;
	struct image_fetcher fetcher; /* knows each of the history's images by the stub's id */
};

struct replay_source {
	struct recording *recording;
	struct recorded_process *process;
	int timeout; /* of each request */

	/* Optional: the name that the stub is to give a debugger for an image, or NULL for none. */
	const char *(*name_image)(const void *context, const struct image *image);
	const void *context;
};

/* `replayer` must not move afterwards. replayer_close() may follow even a failure. */
int replayer_open(struct replayer *replayer, const struct replay_source *source,
		  struct error *error);
void replayer_close(struct replayer *replayer);
