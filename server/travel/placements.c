#include "server/travel/placements.h"

static const struct placement *newest_over(const placement_list *list, struct range range,
					   uint64_t clock)
{
	for (size_t i = array_lower_bound(list, each, each->clock <= clock); i-- > 0;)
		if (range_overlaps(list->items[i].range, range))
			return &list->items[i];
	return NULL;
}

static bool covers(const struct placement *old, const struct placement *new)
{
	return old->file == new->file && old->range.start <= new->range.start &&
	       old->range.end >= new->range.end &&
	       (!new->file || old->range.start - old->offset == new->range.start - new->offset);
}

bool placements_note(placement_list *list, struct placement placement)
{
	const struct placement *old = newest_over(list, placement.range, placement.clock);

	if (old ? covers(old, &placement) : !placement.file)
		return true;
	return array_push(list, placement);
}

const struct placement *placements_find(const placement_list *list, addr_t address, uint64_t clock)
{
	const struct placement *found = newest_over(list, range_at(address, 1), clock);

	return found && found->file ? found : NULL;
}

const struct placement *placements_find_below(const placement_list *list, addr_t address,
					      uint64_t clock)
{
	const struct placement *best = NULL;

	array_for_each(each, list)
		if (each->file && each->clock <= clock && each->range.start <= address &&
		    (!best || each->range.start >= best->range.start))
			best = each;
	return best ? placements_find(list, best->range.start, clock) : NULL;
}
