#include "client/debuginfo/origins.h"

#include <errno.h>

#include "base/containers.h"
#include "client/debuginfo/mentions.h"
#include "client/debuginfo/name_pattern.h"
#include "client/debuginfo/sections.h"
#include "client/debuginfo/units.h"

struct origin {
	uint64_t offset;
	UT_hash_handle hh;
};

struct search {
	Dwarf *dwarf;
	struct scanner info;
	const char *name;
	bool has_short_references;
	offset_list words; /* to seek next: the offsets of strings and origins that have the name */
	struct origin *origins; /* all that have been followed */
	die_list *units, *callers;
};

/* dwz shortens references within a unit, and a search finds only those of four bytes. */
static bool has_short_references(Dwarf *dwarf)
{
	struct scanner forms = debug_section(dwarf, "abbrev");
	uint64_t code, skipped, attribute, form;

	while (scan_uleb(&forms, &code)) {
		if (code == 0 || !scan_uleb(&forms, &skipped) || !scan_fixed(&forms, 1, &skipped))
			continue;
		while (scan_uleb(&forms, &attribute) && scan_uleb(&forms, &form) && attribute != 0)
			if (form == DW_FORM_implicit_const)
				scan_uleb(&forms, &skipped);
			else if ((attribute == DW_AT_abstract_origin ||
				  attribute == DW_AT_specification) &&
				 form != DW_FORM_ref4 && form != DW_FORM_ref_addr &&
				 form != DW_FORM_GNU_ref_alt)
				return true;
	}
	return false;
}

/* The record of a call can refer to a function just as a copy of it does. */
static bool has_name(Dwarf_Die *die, const char *name)
{
	int tag = dwarf_tag(die);
	const char *given = tag == DW_TAG_GNU_call_site || tag == DW_TAG_formal_parameter
				    ? NULL
				    : dwarf_diename(die);

	return given && name_has_base(given, name);
}

static bool take_entry(struct search *search, Dwarf_Die *unit, Dwarf_Die *top, Dwarf_Die *die)
{
	addr_t entry;

	if (dwarf_tag(die) == DW_TAG_inlined_subroutine && dwarf_tag(top) == DW_TAG_subprogram)
		return array_push(search->callers, *top);
	return (die_is_function(die) && !die_entry(die, &entry)) ||
	       array_push(search->units, *unit);
}

/* Bytes can look like a reference by chance, and so lead back to an entry. */
static bool add_origin(struct search *search, Dwarf_Die *die, offset_list *in_unit)
{
	uint64_t offset = dwarf_dieoffset(die);
	struct origin *origin;

	HASH_FIND(hh, search->origins, &offset, sizeof(offset), origin);
	if (origin || dwarf_tag(die) == DW_TAG_inlined_subroutine)
		return true;
	if (!(origin = calloc(1, sizeof(*origin))))
		return false;
	origin->offset = offset;
	HASH_ADD(hh, search->origins, offset, sizeof(offset), origin);
	if (HASH_ADDED(origin))
		return array_push(&search->words, offset) &&
		       array_push(in_unit, dwarf_cuoffset(die));
	free(origin);
	return false;
}

/* `mentions` count from `base`. Appends the entries that may be origins, by offset in the unit. */
static bool take_mentions(struct search *search, Dwarf_Die *unit, const offset_list *mentions,
			  uint64_t base, offset_list *origins)
{
	struct range extent = unit_extent(search->info, unit);
	Dwarf_Die top;

	if (dwarf_child(unit, &top) != 0)
		return true;
	for (size_t i = array_lower_bound(mentions, offset, base + *offset < extent.start);
	     i < mentions->count && base + mentions->items[i] < extent.end; i++) {
		Dwarf_Die die = die_around(&top, base + mentions->items[i]);

		if (has_name(&die, search->name) &&
		    !(take_entry(search, unit, &top, &die) && add_origin(search, &die, origins)))
			return false;
	}
	return true;
}

/* Bytes cannot show which entries of the unit take their name from another there. */
static int take_if_named(const die_list *path, void *context)
{
	struct search *search = context;
	Dwarf_Die *die = die_list_last(path);
	offset_list ignored = { 0 };
	bool has_memory = !has_name(die, search->name) ||
			  (take_entry(search, &path->items[0], &path->items[1], die) &&
			   add_origin(search, die, &ignored));

	array_free(&ignored);
	if (!has_memory)
		return -ENOMEM;
	return die_tag_has_scope(dwarf_tag(die)) ? DIE_WALK_INTO : DIE_WALK_OVER;
}

/* Follows references within the unit, and leaves those from others to the next round. */
static bool search_unit(struct search *search, Dwarf_Die *unit, const offset_list *mentions)
{
	struct range extent = unit_extent(search->info, unit);
	struct scanner bytes = { search->info.next + extent.start,
				 search->info.next + MIN(extent.end, scanner_left(&search->info)) };
	offset_list origins = { 0 }, near = { 0 };
	bool has_memory = take_mentions(search, unit, mentions, 0, &origins);

	if (has_memory && origins.count > 0 && search->has_short_references) {
		has_memory = die_walk(unit, take_if_named, search) == 0;
		origins.count = 0;
	}
	while (has_memory && origins.count > 0) {
		near.count = 0;
		has_memory = mentions_of_words(bytes, &origins, NULL, &near);

		origins.count = 0;
		has_memory =
			has_memory && take_mentions(search, unit, &near, extent.start, &origins);
	}
	array_free(&origins);
	array_free(&near);
	return has_memory;
}

/* Searches each unit that mentions the words, or `name` if that is not NULL. */
static bool search_units(struct search *search, const char *name)
{
	offset_list mentions = { 0 };
	bool has_memory = mentions_of_words(search->info, &search->words, name, &mentions);

	search->words.count = 0;
	for (struct unit_cursor cursor = { 0 };
	     has_memory && mentions.count > 0 && units_next(search->dwarf, &cursor);)
		if (offset_list_has(&mentions, unit_extent(search->info, &cursor.die)))
			has_memory = search_unit(search, &cursor.die, &mentions);
	array_free(&mentions);
	return has_memory;
}

/* It starts from `words`, and adds the strings and origins that it finds, for another file's use.
 */
static bool search_file(Dwarf *dwarf, const char *name, offset_list *words, die_list *units,
			die_list *callers)
{
	struct search search = { dwarf,		 debug_section(dwarf, "info"),
				 name,		 has_short_references(dwarf),
				 .units = units, .callers = callers };
	bool has_memory = mentions_of_name(debug_section(dwarf, "str"), name, words);

	array_for_each(word, words)
		has_memory = has_memory && array_push(&search.words, *word);
	has_memory = has_memory && search_units(&search, name);
	while (has_memory && search.words.count > 0)
		has_memory = search_units(&search, NULL);
	hash_drain(origin, search.origins) {
		has_memory = has_memory && array_push(words, origin->offset);
		free(origin);
	}
	array_free(&search.words);
	return has_memory;
}

static int compare_entries(const void *a, const void *b)
{
	return order_of((uintptr_t)((const Dwarf_Die *)a)->addr,
			(uintptr_t)((const Dwarf_Die *)b)->addr);
}

/* Sorts them, and leaves each once, and none that is in one of `units`, which are sorted. */
static void prune(die_list *entries, const die_list *units)
{
	size_t kept = 0;

	array_sort(entries, compare_entries);
	array_for_each(entry, entries) {
		size_t after = array_lower_bound(units, unit, compare_entries(unit, entry) < 0);

		if ((after == 0 || units->items[after - 1].cu != entry->cu) &&
		    (kept == 0 || entries->items[kept - 1].addr != entry->addr))
			entries->items[kept++] = *entry;
	}
	entries->count = kept;
}

int origins_follow(Dwarf *dwarf, const char *name, die_list *units, die_list *callers)
{
	Dwarf *supplement = dwarf_getalt(dwarf);
	offset_list words = { 0 };
	bool has_memory = (!supplement || search_file(supplement, name, &words, units, callers)) &&
			  search_file(dwarf, name, &words, units, callers);

	prune(units, &(die_list){ 0 });
	prune(callers, units);
	array_free(&words);
	return has_memory ? 0 : -ENOMEM;
}
