/*
 * Parsing every entry of a large program takes far longer than searching its bytes. A unit that
 * names something holds either the name itself or the name's offset in the string section, so a
 * unit with neither can be passed over unparsed.
 */
#include "client/debuginfo/units.h"

#include <errno.h>
#include <string.h>

#include "client/debuginfo/name_index.h"
#include "client/debuginfo/sections.h"

typedef ARRAY(uint64_t) offset_list;

static bool has_offset_in(const offset_list *sorted, struct range range)
{
	size_t low = array_lower_bound(sorted, offset, *offset < range.start);

	return low < sorted->count && sorted->items[low] < range.end;
}

/* The linker lets a string be the tail of another, so a match need not follow a NUL. */
static bool find_text(struct scanner section, const char *name, offset_list *found)
{
	size_t size = strlen(name);

	for (const char *at = section.next;
	     at && (at = memmem(at, (size_t)(section.end - at), name, size)); at++)
		if (at + size < section.end && (at[size] == '\0' || at[size] == '<') &&
		    !array_push(found, (uint64_t)(at - section.next)))
			return false;
	return true;
}

/* A path in a line table is referred to by its start, and not by that of its last part. */
static bool add_path_starts(struct scanner strings, offset_list *offsets)
{
	for (size_t i = 0, count = offsets->count; i < count; i++)
		for (uint64_t at = offsets->items[i]; at > 0 && strings.next[at - 1]; at--)
			if (!array_push(offsets, at - 1))
				return false;
	return true;
}

static bool find_words(struct scanner section, offset_list *words, offset_list *found)
{
	bool is_low_half[UINT16_MAX + 1] = { false };
	size_t size = words->count > 0 ? scanner_left(&section) : 0;
	uint32_t word;

	array_sort(words, compare_uint64);
	array_for_each(each, words)
		is_low_half[(uint16_t)*each] = true;
	for (size_t at = 0; at + sizeof(word) <= size; at++) {
		memcpy(&word, section.next + at, sizeof(word));
		if (__builtin_expect(is_low_half[(uint16_t)word], 0) &&
		    has_offset_in(words, range_at(word, 1)) && !array_push(found, at))
			return false;
	}
	return true;
}

/* Where `section` holds `name`, or the offset of that in `strings`. */
static bool find_mentions(struct scanner section, struct scanner strings, const char *name,
			  bool is_file, offset_list *found)
{
	offset_list words = { 0 };
	bool is_done = find_text(strings, name, &words) &&
		       (!is_file || add_path_starts(strings, &words)) &&
		       find_words(section, &words, found) && find_text(section, name, found);

	array_free(&words);
	array_sort(found, compare_uint64);
	return is_done;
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

/* Whether a unit can name something by way of another unit, another file or a table. */
static bool has_indirect_names(Dwarf *dwarf)
{
	return !units_are_self_contained(dwarf) || debug_section(dwarf, "str_offsets").next ||
	       debug_section(dwarf, "addr").next;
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

int units_naming(Dwarf *dwarf, const char *name, die_list *units)
{
	struct scanner info = debug_section(dwarf, "info");
	offset_list found = { 0 };
	bool has_memory;

	if (has_indirect_names(dwarf))
		return units_by_index(dwarf, name, units);
	has_memory = find_mentions(info, debug_section(dwarf, "str"), name, false, &found);
	for (struct unit_cursor cursor = { 0 };
	     has_memory && found.count > 0 && next_unit(dwarf, &cursor);)
		if (has_offset_in(&found, extent_at(info, offset_of_unit(&cursor.die))))
			has_memory = array_push(units, cursor.content);
	array_free(&found);
	return has_memory ? 0 : -ENOMEM;
}

int units_with_file(Dwarf *dwarf, const char *name, die_list *units)
{
	struct scanner lines = debug_section(dwarf, "line");
	offset_list found = { 0 };
	bool has_memory =
		find_mentions(lines, debug_section(dwarf, "line_str"), name, true, &found);
	uint64_t table;

	for (struct unit_cursor cursor = { 0 };
	     has_memory && found.count > 0 && next_unit(dwarf, &cursor);)
		if (die_number(&cursor.die, DW_AT_stmt_list, &table) &&
		    has_offset_in(&found, extent_at(lines, table)))
			has_memory = array_push(units, cursor.content);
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
