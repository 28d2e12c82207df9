/* Copying the ELF files that a program maps, with their debug files, into a recording. */
#pragma once

#include "client/capture/target.h"
#include "client/recording/recording.h"

struct image_fetcher {
	struct target *target;
	struct recording *recording;
	const char *const
		*debug_directories; /* on this machine; NULL, or a list that ends in NULL */
	unsigned files;		    /* how many it has stored */
};

/*
 * Adds the image called `path`, reading it from `source` on the target. It is one already there if
 * that has the same contents, and NULL if the file is unreadable or not ELF.
 */
int image_fetch(struct image_fetcher *fetcher, const char *path, const char *source,
		struct image **image, struct error *error);

/* The same for a file that is whole in the program's memory, as the vDSO is. */
int image_from_memory(struct image_fetcher *fetcher, const char *path, const struct buffer *bytes,
		      struct image **image, struct error *error);
