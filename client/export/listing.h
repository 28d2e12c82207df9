/* A thread's history as a listing of calls, source lines or instructions. */
#pragma once

#include "client/decode/history.h"
#include "client/export/output.h"

enum listing_view {
	VIEW_CALLS,
	VIEW_LINES,
	VIEW_INSTRUCTIONS,
	VIEW_PROBES, /* for hits_write(), since it needs no history */
};

/* Writes the `last` entries, or all if that is zero. It decodes little more than it writes. */
int listing_write(struct output *output, struct decoder *decoder,
		  const struct recorded_thread *thread, enum listing_view view, uint64_t last,
		  struct error *error);

/* For a decoder's `on_progress`. */
void listing_show_progress(struct decoder *decoder, uint64_t done, uint64_t total);
