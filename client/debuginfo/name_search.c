/*
 * Parsing every entry of a large program takes far longer than searching its bytes. A unit that
 * names something holds either the name itself or the name's offset in the string section, or has
 * that offset in its table of strings. So a unit with none of these can be passed over unparsed.
 */
#include "client/debuginfo/name_search.h"

#include <errno.h>

#include "client/debuginfo/mentions.h"
#include "client/debuginfo/name_index.h"
#include "client/debuginfo/origins.h"
#include "client/debuginfo/sections.h"

enum {
	TABLE_HEADER_SIZE =
		8 /* of a unit's table of strings, which it refers to by its first item */
};

struct search {
	struct scanner info, tables;
	offset_list in_info, in_tables;
	struct name_index_answer index;
};

/* The form's byte is the rare one, and memchr() is many times quicker than a search for both. */
bool units_are_self_contained(Dwarf *dwarf)
{
	struct scanner forms = debug_section(dwarf, "abbrev");

	for (const char *at = forms.next;
	     at < forms.end &&
	     (at = memchr(at + 1, DW_FORM_ref_addr, (size_t)(forms.end - at - 1)));)
		if (at[-1] == DW_AT_abstract_origin || at[-1] == DW_AT_specification)
			return false;
	return dwarf && !dwarf_getalt(dwarf);
}

/* Of strings, or of addresses, which is the mark of split DWARF. */
static bool has_tables(Dwarf *dwarf)
{
	return debug_section(dwarf, "str_offsets").next || debug_section(dwarf, "addr").next;
}

/* The entries of a split unit are in another file. */
static bool may_mention(const struct search *search, struct unit_cursor *unit)
{
	uint64_t table;

	if (unit->content.addr != unit->die.addr ||
	    offset_list_has(&search->in_info, unit_extent(search->info, &unit->die)))
		return true;
	return die_number(&unit->die, DW_AT_str_offsets_base, &table) &&
	       offset_list_has(&search->in_tables,
			       debug_extent(search->tables, table - TABLE_HEADER_SIZE));
}

/* Unless `trusts_mentions`, only an index can rule a unit out. */
static int sift_units(Dwarf *dwarf, const char *name, bool trusts_mentions, die_list *units)
{
	struct search search = { debug_section(dwarf, "info"),
				 .tables = debug_section(dwarf, "str_offsets") };
	offset_list words = { 0 };
	bool has_memory = name_index_find(dwarf, name, &search.index) == 0 &&
			  mentions_of_name(debug_section(dwarf, "str"), name, &words) &&
			  mentions_of_words(search.info, &words, name, &search.in_info) &&
			  mentions_of_words(search.tables, &words, NULL, &search.in_tables);
	bool may_have_it = search.in_info.count > 0 || has_tables(dwarf);

	for (struct unit_cursor at = { 0 }; has_memory && may_have_it && units_next(dwarf, &at);)
		if (!name_index_rules_out(&search.index, unit_extent(search.info, &at.die).start) &&
		    (!trusts_mentions || may_mention(&search, &at)))
			has_memory = array_push(units, at.content);
	name_index_answer_free(&search.index);
	array_free(&search.in_info);
	array_free(&search.in_tables);
	array_free(&words);
	return has_memory ? 0 : -ENOMEM;
}

int units_naming(Dwarf *dwarf, const char *name, die_list *units, die_list *callers)
{
	bool is_self_contained = units_are_self_contained(dwarf);
	die_list unwanted = { 0 };
	int status;

	if (!dwarf)
		return 0;
	if (is_self_contained || has_tables(dwarf))
		return sift_units(dwarf, name, is_self_contained, units);
	status = origins_follow(dwarf, name, units, callers ?: &unwanted);
	array_free(&unwanted);
	return status;
}
