/*
 * Parsing every entry of a large program takes far longer than searching its bytes. A unit that
 * names something holds either the name itself or the name's offset in the string section, so a
 * unit with neither can be passed over unparsed. After LTO or dwz an entry can also take its name
 * from one in another unit, and then holds the offset of that.
 */
#include "client/debuginfo/units.h"

#include <errno.h>
#include <string.h>

#include "client/debuginfo/mentions.h"
#include "client/debuginfo/name_index.h"
#include "client/debuginfo/name_pattern.h"
#include "client/debuginfo/sections.h"

/* A path in a line table is referred to by its start, and not by that of its last part. */
static bool add_path_starts(struct scanner strings, offset_list *offsets)
{
	for (size_t i = 0, count = offsets->count; i < count; i++)
		for (uint64_t at = offsets->items[i]; at > 0 && strings.next[at - 1]; at--)
			if (!array_push(offsets, at - 1))
				return false;
	return true;
}

bool units_are_self_contained(Dwarf *dwarf)
{
	static const char outward[][2] = { { DW_AT_abstract_origin, DW_FORM_ref_addr },
					   { DW_AT_specification, DW_FORM_ref_addr } };
	struct scanner forms = debug_section(dwarf, "abbrev");

	for (size_t i = 0; i < COUNT_OF(outward) && forms.next; i++)
		if (memmem(forms.next, scanner_left(&forms), outward[i], sizeof(outward[i])))
			return false;
	return dwarf && !dwarf_getalt(dwarf);
}

/* Whether a unit can name something by way of a table, or is only a skeleton. */
static bool has_indirect_names(Dwarf *dwarf)
{
	return debug_section(dwarf, "str_offsets").next || debug_section(dwarf, "addr").next;
}

struct unit_cursor {
	Dwarf_CU *unit;
	Dwarf_Die die;	   /* in this file */
	Dwarf_Die content; /* the same, unless the entries are in a .dwo file */
};

static bool next_unit(Dwarf *dwarf, struct unit_cursor *cursor)
{
	uint8_t type;

	while (dwarf && dwarf_get_units(dwarf, cursor->unit, &cursor->unit, NULL, &type,
					&cursor->die, &cursor->content) == 0) {
		if (type != DW_UT_skeleton || !cursor->content.cu)
			cursor->content = cursor->die;
		if (type != DW_UT_type && cursor->die.cu)
			return true;
	}
	return false;
}

/* Units and line tables both begin with their length. */
static struct range extent_at(struct scanner section, uint64_t offset)
{
	uint32_t length = UINT32_MAX;

	if (offset + sizeof(length) <= scanner_left(&section))
		memcpy(&length, section.next + offset, sizeof(length));
	return range_at(offset, length == UINT32_MAX ? UINT64_MAX : length + sizeof(length));
}

static uint64_t offset_of_unit(Dwarf_Die *die)
{
	return dwarf_dieoffset(die) - dwarf_cuoffset(die);
}

int units_all(Dwarf *dwarf, die_list *units)
{
	for (struct unit_cursor cursor = { 0 }; next_unit(dwarf, &cursor);)
		if (!array_push(units, cursor.content))
			return -ENOMEM;
	return 0;
}

static int units_by_index(Dwarf *dwarf, const char *name, die_list *units)
{
	struct name_index_answer answer = { 0 };
	int status = name_index_find(dwarf, name, &answer);

	for (struct unit_cursor cursor = { 0 }; status == 0 && next_unit(dwarf, &cursor);)
		if (!name_index_rules_out(&answer, offset_of_unit(&cursor.die)) &&
		    !array_push(units, cursor.content))
			status = -ENOMEM;
	name_index_answer_free(&answer);
	return status;
}

/* The search for a name in one file. */
struct search {
	Dwarf *dwarf;
	const char *name;
	offset_list words; /* the offsets of strings and entries that have the name */
	offset_list taken; /* the offsets of units */
	bool is_defined;   /* in the unit that is being walked */
	die_list *units;
};

/* The record of a call can refer to a function just as a copy of it does. */
static bool has_name(Dwarf_Die *die, const char *name)
{
	const char *given = dwarf_tag(die) == DW_TAG_GNU_call_site ? NULL : dwarf_diename(die);

	return given && name_has_base(given, name);
}

/* What has code of its own is no origin of anything in another unit. */
static int note_origin(const die_list *path, void *context)
{
	struct search *search = context;
	Dwarf_Die *die = die_list_last(path);
	int tag = dwarf_tag(die);

	if (tag != DW_TAG_formal_parameter && has_name(die, search->name)) {
		search->is_defined |= !dwarf_hasattr(die, DW_AT_declaration);
		if (!dwarf_hasattr(die, DW_AT_low_pc) && !dwarf_hasattr(die, DW_AT_ranges) &&
		    !array_push(&search->words, dwarf_dieoffset(die)))
			return -ENOMEM;
	}
	return die_tag_has_scope(tag) ? DIE_WALK_INTO : DIE_WALK_OVER;
}

static bool take_unit(struct search *search, Dwarf_Die *unit)
{
	search->is_defined = false;
	return array_push(&search->taken, offset_of_unit(unit)) &&
	       die_walk(unit, note_origin, search) == 0 &&
	       (!search->is_defined || array_push(search->units, *unit));
}

/* Appends the units that mention `words`, which is emptied, or `name`, which may be NULL. */
static bool add_mentioning(Dwarf *dwarf, offset_list *words, const char *name, die_list *units)
{
	struct scanner info = debug_section(dwarf, "info");
	offset_list found = { 0 };
	bool has_memory = mentions_of_words(info, words, name, &found);

	for (struct unit_cursor cursor = { 0 };
	     has_memory && found.count > 0 && next_unit(dwarf, &cursor);)
		if (offset_list_has(&found, extent_at(info, offset_of_unit(&cursor.die))))
			has_memory = array_push(units, cursor.content);
	array_free(&found);
	words->count = 0;
	return has_memory;
}

static bool follow_origins(struct search *search)
{
	const char *name = search->name;
	die_list units = { 0 };
	bool has_memory = true;

	for (; has_memory && (name || search->words.count > 0); name = NULL) {
		units.count = 0;
		has_memory = add_mentioning(search->dwarf, &search->words, name, &units);
		array_sort(&search->taken, compare_uint64);
		for (size_t i = units.count; i-- > 0;)
			if (offset_list_has(&search->taken,
					    range_at(offset_of_unit(&units.items[i]), 1)))
				array_swap_remove(&units, i);
		array_for_each(unit, &units)
			has_memory = has_memory && take_unit(search, unit);
	}
	array_free(&units);
	return has_memory;
}

static int compare_units(const void *a, const void *b)
{
	return order_of((uintptr_t)((const Dwarf_Die *)a)->addr,
			(uintptr_t)((const Dwarf_Die *)b)->addr);
}

int units_naming(Dwarf *dwarf, const char *name, die_list *units)
{
	struct search search = { .dwarf = dwarf, .name = name, .units = units };
	bool has_memory;

	if (!dwarf || has_indirect_names(dwarf) || dwarf_getalt(dwarf))
		return units_by_index(dwarf, name, units);
	has_memory =
		mentions_of_name(debug_section(dwarf, "str"), name, &search.words) &&
		(units_are_self_contained(dwarf) ? add_mentioning(dwarf, &search.words, name, units)
						 : follow_origins(&search));
	array_sort(units, compare_units);
	array_free(&search.words);
	array_free(&search.taken);
	return has_memory ? 0 : -ENOMEM;
}

int units_with_file(Dwarf *dwarf, const char *name, die_list *units)
{
	struct scanner lines = debug_section(dwarf, "line"),
		       strings = debug_section(dwarf, "line_str");
	offset_list words = { 0 }, found = { 0 };
	bool has_memory = mentions_of_name(strings, name, &words) &&
			  add_path_starts(strings, &words) &&
			  mentions_of_words(lines, &words, name, &found);
	uint64_t table;

	for (struct unit_cursor cursor = { 0 };
	     has_memory && found.count > 0 && next_unit(dwarf, &cursor);)
		if (die_number(&cursor.die, DW_AT_stmt_list, &table) &&
		    offset_list_has(&found, extent_at(lines, table)))
			has_memory = array_push(units, cursor.content);
	array_free(&words);
	array_free(&found);
	return has_memory ? 0 : -ENOMEM;
}

/* clang writes no table of addresses, so one that exists may cover only some units. */
bool unit_at(Dwarf *dwarf, addr_t address, Dwarf_Die *unit)
{
	if (dwarf && dwarf_addrdie(dwarf, address, unit) && dwarf_haschildren(unit) > 0)
		return true;
	for (struct unit_cursor cursor = { 0 }; next_unit(dwarf, &cursor);) {
		*unit = cursor.content;
		if (dwarf_haspc(&cursor.die, address) > 0)
			return true;
	}
	return false;
}
