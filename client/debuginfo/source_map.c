#include "client/debuginfo/source_map.h"

#include <dwarf.h>
#include <string.h>

#include "base/array.h"
#include "base/macros.h"
#include "client/debuginfo/demangle.h"

enum {
	DEEPEST_ENTRY = 1000 /* so that a damaged file cannot use up the stack */
};

/* A range of addresses that belongs to something. Spans nest. */
struct span {
	struct range range;
	unsigned depth;
	void *owner;
	const struct span *enclosing;
};

typedef ARRAY(struct span) span_list;

struct unit {
	Dwarf_Die die;
	bool is_read;
	ARRAY(struct inlined *) copies;
	span_list spans; /* of the copies */
};

struct source_map {
	ARRAY(struct unit) units;
	span_list spans; /* of the units; clang writes no .debug_aranges */
};

/* The linker leaves the code that it discarded at address zero. */
static void add_spans(span_list *spans, Dwarf_Die *die, void *owner, unsigned depth)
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

static void index_spans(span_list *spans)
{
	array_sort(spans, compare_spans);
	for (size_t i = 1; i < spans->count; i++)
		spans->items[i].enclosing =
			first_containing(&spans->items[i - 1], spans->items[i].range.start);
}

static void *innermost_owner(const span_list *spans, addr_t address)
{
	size_t low = array_lower_bound(spans, each, each->range.start <= address);
	const struct span *span =
		low > 0 ? first_containing(&spans->items[low - 1], address) : NULL;

	return span ? span->owner : NULL;
}

static char *title_of(Dwarf_Die *die)
{
	const char *symbol = die_linkage_name(die);

	return (symbol ? demangle(symbol) : NULL) ?: strdup(dwarf_diename(die) ?: "??");
}

static const struct inlined *add_copy(struct unit *unit, Dwarf_Die *die,
				      const struct inlined *outer)
{
	struct inlined *copy = malloc(sizeof(*copy));

	if (!copy)
		return outer;
	*copy = (struct inlined){ title_of(die), die_call_site(die), outer,
				  outer ? outer->depth + 1 : 1, (unsigned)unit->copies.count };
	if (!copy->title || !array_push(&unit->copies, copy)) {
		free(copy->title);
		free(copy);
		return outer;
	}
	add_spans(&unit->spans, die, copy, copy->depth);
	return copy;
}

static void add_copies_under(struct unit *unit, Dwarf_Die *parent, const struct inlined *outer,
			     unsigned depth)
{
	Dwarf_Die die;

	if (depth > DEEPEST_ENTRY || dwarf_child(parent, &die) != 0)
		return;
	do {
		int tag = dwarf_tag(&die);

		add_copies_under(unit, &die,
				 tag == DW_TAG_inlined_subroutine ? add_copy(unit, &die, outer)
				 : tag == DW_TAG_subprogram	  ? NULL
								  : outer,
				 depth + 1);
	} while (dwarf_siblingof(&die, &die) == 0);
}

struct source_map *source_map_open(Dwarf *dwarf)
{
	struct source_map *map = calloc(1, sizeof(*map));
	struct unit unit = { 0 };
	Dwarf_CU *next = NULL;

	if (!map)
		return NULL;
	while (dwarf_get_units(dwarf, next, &next, NULL, NULL, &unit.die, NULL) == 0 &&
	       array_push(&map->units, unit))
		continue;
	array_for_each(each, &map->units)
		if (each->die.cu)
			add_spans(&map->spans, &each->die, each, 0);
	index_spans(&map->spans);
	return map;
}

void source_map_close(struct source_map *map)
{
	if (!map)
		return;
	array_for_each(unit, &map->units) {
		array_for_each(copy, &unit->copies) {
			free((*copy)->title);
			free(*copy);
		}
		array_free(&unit->copies);
		array_free(&unit->spans);
	}
	array_free(&map->units);
	array_free(&map->spans);
	free(map);
}

/* Line zero is code that the compiler gives to no line. */
static struct source_line line_at(struct unit *unit, addr_t address)
{
	Dwarf_Line *row = dwarf_getsrc_die(&unit->die, address);
	int number;

	if (dwarf_lineno(row, &number) < 0 || number == 0)
		return (struct source_line){ 0 };
	return (struct source_line){ dwarf_linesrc(row, NULL, NULL), (unsigned)number };
}

struct source_place source_map_find(struct source_map *map, addr_t address)
{
	struct unit *unit = innermost_owner(&map->spans, address);

	if (!unit)
		return (struct source_place){ 0 };
	if (!unit->is_read) {
		add_copies_under(unit, &unit->die, NULL, 0);
		index_spans(&unit->spans);
		unit->is_read = true;
	}
	return (struct source_place){ line_at(unit, address),
				      innermost_owner(&unit->spans, address) };
}
