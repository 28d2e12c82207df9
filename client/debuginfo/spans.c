#include "client/debuginfo/spans.h"

/* The linker leaves the code that it discarded at address zero. */
void spans_add(span_list *spans, Dwarf_Die *die, void *owner, unsigned depth)
{
	for (struct die_ranges at = { 0 }; die_next_range(die, &at);)
		if (at.range.start > 0 && at.range.start < at.range.end &&
		    !array_push(spans, (struct span){ at.range, depth, owner, NULL }))
			return;
}

static int compare_spans(const void *a, const void *b)
{
	const struct span *left = a, *right = b;

	return order_of(left->range.start, right->range.start)
		       ?: order_of(left->depth, right->depth);
}

static const struct span *first_containing(const struct span *span, addr_t address)
{
	while (span && !range_contains(span->range, address))
		span = span->enclosing;
	return span;
}

void spans_index(span_list *spans)
{
	array_sort(spans, compare_spans);
	for (size_t i = 1; i < spans->count; i++)
		spans->items[i].enclosing =
			first_containing(&spans->items[i - 1], spans->items[i].range.start);
}

void *spans_owner(const span_list *spans, addr_t address)
{
	size_t low = array_lower_bound(spans, each, each->range.start <= address);
	const struct span *span =
		low > 0 ? first_containing(&spans->items[low - 1], address) : NULL;

	return span ? span->owner : NULL;
}
