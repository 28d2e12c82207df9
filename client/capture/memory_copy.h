/* Copying ranges of a stopped process's memory, with no cost for the pages that it never used. */
#pragma once

#include "base/ranges.h"
#include "client/capture/target.h"
#include "client/recording/snapshot.h"
#include "protocol/maps_line.h"

/* Gets spans in order of address. Their bytes last only until it returns. */
typedef int span_sink(void *context, struct memory_span span, struct error *error);

/*
 * Copies what can be read of `range`, which lies in `mapping`. Bytes other than runs of zeros are
 * taken from `*budget`, and the copy ends when that is used up.
 */
int memory_copy(struct target *target, const struct maps_line *mapping, struct range range,
		uint64_t *budget, span_sink *sink, void *context, struct error *error);
