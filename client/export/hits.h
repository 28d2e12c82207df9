/* The hits of probes, as text or as JSON. */
#pragma once

#include "client/export/output.h"
#include "client/recording/recording.h"

/* Its values: an object in JSON, and otherwise NAME=VALUE after a space each. */
void hit_add_values(struct output *output, const struct hit *hit);

/* A line of the listing of calls. Returns as output_end_line(). */
bool hit_write_entry(struct output *output, const struct hit *hit, size_t depth);

/* Lists the `last` hits of each thread, or all if that is zero. A `tid` picks one thread. */
int hits_write(struct output *output, const struct recording *recording, pid_t tid, uint64_t last,
	       struct error *error);

/* Says on standard error if some are missing. */
void hits_tell_of_loss(const struct recording *recording);
