/* Searching the bytes of a DWARF section, which is far quicker than parsing it. */
#pragma once

#include "base/array.h"
#include "protocol/scanner.h"

typedef ARRAY(uint64_t) offset_list;

/*
 * Each appends offsets in `section`, sorts `found`, and is false if memory ran out. A name counts
 * if a NUL or template arguments follow it, and a word is a 32-bit offset in some section.
 */
bool mentions_of_name(struct scanner section, const char *name, offset_list *found);
/* Of both at once. `name` may be NULL. */
bool mentions_of_words(struct scanner section, offset_list *words, const char *name,
		       offset_list *found);

static inline bool offset_list_has(const offset_list *sorted, struct range range)
{
	size_t low = array_lower_bound(sorted, offset, *offset < range.start);

	return low < sorted->count && sorted->items[low] < range.end;
}
