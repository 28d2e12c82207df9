#include "base/ranges.h"

#include "base/macros.h"

bool ranges_add(range_list *list, struct range range)
{
	if (range.start >= range.end)
		return true;
	if (list->count == 0 || list->items[list->count - 1].end != range.start)
		return array_push(list, range);
	list->items[list->count - 1].end = range.end;
	return true;
}

bool ranges_overlap(const range_list *list, struct range range)
{
	array_for_each(each, list)
		if (range_overlaps(*each, range))
			return true;
	return false;
}

bool ranges_remove(range_list *list, struct range range)
{
	for (size_t i = list->count; i-- > 0;) {
		struct range old = list->items[i];

		if (!range_overlaps(old, range))
			continue;
		array_swap_remove(list, i);
		if (!ranges_add(list, (struct range){ old.start, range.start }) ||
		    !ranges_add(list, (struct range){ range.end, old.end }))
			return false;
	}
	return true;
}

bool ranges_append(range_list *list, const range_list *more)
{
	array_for_each(range, more)
		if (!array_push(list, *range))
			return false;
	return true;
}

static int compare_starts(const void *a, const void *b)
{
	const struct range *left = a, *right = b;

	return order_of(left->start, right->start);
}

void ranges_merge(range_list *list)
{
	size_t kept = 0;

	array_sort(list, compare_starts);
	array_for_each(range, list) {
		if (kept > 0 && range->start <= list->items[kept - 1].end)
			list->items[kept - 1].end = MAX(list->items[kept - 1].end, range->end);
		else if (range->start < range->end)
			list->items[kept++] = *range;
	}
	list->count = kept;
}
