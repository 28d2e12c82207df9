/* Which file was mapped where, as that changes in the course of a history. */
#pragma once

#include "base/address.h"
#include "base/array.h"

/* From a moment on, it replaces whatever earlier ones said of its range. */
struct placement {
	uint64_t clock;
	struct range range;
	unsigned file; /* as for held_file_at(), or zero for none */
	uint64_t offset;
};

typedef ARRAY(struct placement) placement_list; /* oldest first */

/* Appends it, unless it changes nothing. False if memory ran out. */
bool placements_note(placement_list *list, struct placement placement);

/* The one that holds for `address` at a moment. NULL if no file is there. */
const struct placement *placements_find(const placement_list *list, addr_t address, uint64_t clock);

/* The same for the highest that starts at or below `address`. */
const struct placement *placements_find_below(const placement_list *list, addr_t address,
					      uint64_t clock);
