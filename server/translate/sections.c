#include "server/translate/sections.h"

#include "base/macros.h"

enum {
	NEAR = 4096
};

const struct sequence *sections_find(const struct sections *sections, addr_t address)
{
	array_for_each(sequence, &sections->known)
		if (range_contains(sequence->section, address))
			return sequence;
	return NULL;
}

const struct sequence *sections_discover(struct sections *sections, struct space *space,
					 addr_t descriptor, addr_t code)
{
	struct sequence sequence;

	if (!sequence_read(space, descriptor, &sequence) ||
	    MAX(sequence.section.start, code) - MIN(sequence.section.start, code) > NEAR ||
	    sections_find(sections, sequence.section.start) ||
	    !array_push(&sections->known, sequence))
		return NULL;
	return &sections->known.items[sections->known.count - 1];
}

addr_t sections_next(const struct sections *sections, struct range range)
{
	array_for_each(sequence, &sections->known)
		if (range_overlaps(sequence->section, range))
			range.end = MAX(range.start, sequence->section.start);
	return range.end;
}

void sections_forget(struct sections *sections, struct range range)
{
	for (size_t i = sections->known.count; i-- > 0;)
		if (range_overlaps(sections->known.items[i].section, range))
			array_swap_remove(&sections->known, i);
}
