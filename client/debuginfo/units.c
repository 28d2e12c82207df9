#include "client/debuginfo/units.h"

#include <errno.h>
#include <string.h>

#include "client/debuginfo/mentions.h"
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

bool units_next(Dwarf *dwarf, struct unit_cursor *cursor)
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

struct range unit_extent(struct scanner info, Dwarf_Die *unit)
{
	return debug_extent(info, dwarf_dieoffset(unit) - dwarf_cuoffset(unit));
}

int units_all(Dwarf *dwarf, die_list *units)
{
	for (struct unit_cursor cursor = { 0 }; units_next(dwarf, &cursor);)
		if (!array_push(units, cursor.content))
			return -ENOMEM;
	return 0;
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
	     has_memory && found.count > 0 && units_next(dwarf, &cursor);)
		if (die_number(&cursor.die, DW_AT_stmt_list, &table) &&
		    offset_list_has(&found, debug_extent(lines, table)))
			has_memory = array_push(units, cursor.content);
	array_free(&words);
	array_free(&found);
	return has_memory ? 0 : -ENOMEM;
}
