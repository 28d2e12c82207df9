#include "client/debuginfo/name_index.h"

#include <dwarf.h>
#include <errno.h>

#include "client/debuginfo/sections.h"

/* From section 6.1.1 of DWARF 5. Only the 32-bit format is read. */
enum {
	WORD = 4,
	INDEX_VERSION = 5,
	INDEX_OF_UNIT = 1,
};

enum count {
	UNITS,
	LOCAL_TYPES,
	FOREIGN_TYPES,
	BUCKETS,
	NAMES,
	ABBREVIATION_BYTES,
	AUGMENTATION_BYTES,
	COUNTS
};

/* The linker leaves one of these for each object file, unless it merges them. */
struct index {
	struct scanner units, names, entry_offsets, abbreviations, entries;
	size_t unit_count;
	bool *has_name; /* for each unit */
};

/* An index that GDB wrote has the same gaps as its .gdb_index. */
static bool scan_header(struct scanner bytes, struct index *index)
{
	uint64_t version, counts[COUNTS];
	struct scanner writer, unused;

	if (!scan_fixed(&bytes, WORD, &version) || version != INDEX_VERSION)
		return false;
	for (size_t i = 0; i < COUNTS; i++)
		if (!scan_fixed(&bytes, WORD, &counts[i]))
			return false;
	index->unit_count = counts[UNITS];
	return scan_part(&bytes, counts[AUGMENTATION_BYTES], &writer) &&
	       !scan_literal(&writer, "GDB") &&
	       scan_part(&bytes, WORD * counts[UNITS], &index->units) &&
	       scan_part(&bytes,
			 WORD * (counts[LOCAL_TYPES] + 2 * counts[FOREIGN_TYPES] + counts[BUCKETS] +
				 (counts[BUCKETS] ? counts[NAMES] : 0)),
			 &unused) &&
	       scan_part(&bytes, WORD * counts[NAMES], &index->names) &&
	       scan_part(&bytes, WORD * counts[NAMES], &index->entry_offsets) &&
	       scan_part(&bytes, counts[ABBREVIATION_BYTES], &index->abbreviations) &&
	       scan_part(&bytes, scanner_left(&bytes), &index->entries);
}

static bool scan_form(struct scanner *bytes, uint64_t form, uint64_t *value)
{
	switch (form) {
	case DW_FORM_flag_present:
		return scan_fixed(bytes, 0, value);
	case DW_FORM_data1:
		return scan_fixed(bytes, 1, value);
	case DW_FORM_data2:
		return scan_fixed(bytes, 2, value);
	case DW_FORM_data4:
	case DW_FORM_ref4:
		return scan_fixed(bytes, 4, value);
	case DW_FORM_udata:
		return scan_uleb(bytes, value);
	default:
		return false;
	}
}

static bool scan_attribute(struct scanner *attributes, uint64_t *kind, uint64_t *form)
{
	return scan_uleb(attributes, kind) && scan_uleb(attributes, form) && *kind != 0;
}

/* Leaves `table` at the attributes of abbreviation `code`. */
static bool find_abbreviation(struct scanner *table, uint64_t code)
{
	uint64_t found, tag, kind, form;

	while (scan_uleb(table, &found) && found != 0 && scan_uleb(table, &tag)) {
		if (found == code)
			return true;
		while (scan_attribute(table, &kind, &form))
			continue;
	}
	return false;
}

static bool mark_units(struct index *index, uint64_t offset)
{
	struct scanner entries = index->entries, skipped;
	uint64_t code = 1, kind, form, value;

	if (!scan_part(&entries, offset, &skipped))
		return false;
	while (scan_uleb(&entries, &code) && code != 0) {
		struct scanner attributes = index->abbreviations;
		uint64_t unit = 0;

		if (!find_abbreviation(&attributes, code))
			return false;
		while (scan_attribute(&attributes, &kind, &form)) {
			if (!scan_form(&entries, form, &value))
				return false;
			unit = kind == INDEX_OF_UNIT ? value : unit;
		}
		if (unit >= index->unit_count)
			return false;
		index->has_name[unit] = true;
	}
	return code == 0;
}

/* The hash table is no help in finding a template whose arguments are unknown. */
static bool search(struct index *index, struct scanner strings, const char *name)
{
	uint64_t name_offset, entry_offset;

	while (scan_fixed(&index->names, WORD, &name_offset) &&
	       scan_fixed(&index->entry_offsets, WORD, &entry_offset)) {
		struct scanner text = strings, skipped;

		if (!scan_part(&text, name_offset, &skipped) ||
		    (scan_literal(&text, name) &&
		     (scan_char(&text, '\0') || scan_char(&text, '<')) &&
		     !mark_units(index, entry_offset)))
			return false;
	}
	return true;
}

static int consult(struct index *index, struct scanner strings, const char *name,
		   struct name_index_answer *answer)
{
	uint64_t offset;

	if (!array_reserve(&answer->without, index->unit_count) ||
	    !(index->has_name = calloc(index->unit_count + 1, sizeof(bool))))
		return -ENOMEM;
	if (search(index, strings, name))
		for (size_t i = 0; scan_fixed(&index->units, WORD, &offset); i++)
			if (!index->has_name[i])
				answer->without.items[answer->without.count++] = offset;
	free(index->has_name);
	return 0;
}

int name_index_find(Dwarf *dwarf, const char *name, struct name_index_answer *answer)
{
	struct scanner section = debug_section(dwarf, "names"), bytes;
	struct scanner strings = debug_section(dwarf, "str");
	struct index index;
	uint64_t size;
	int status = 0;

	while (status == 0 && scan_fixed(&section, WORD, &size) &&
	       scan_part(&section, size, &bytes))
		if (scan_header(bytes, &index))
			status = consult(&index, strings, name, answer);
	array_sort(&answer->without, compare_uint64);
	return status;
}

bool name_index_rules_out(const struct name_index_answer *answer, uint64_t unit_offset)
{
	return answer->without.count > 0 &&
	       bsearch(&unit_offset, answer->without.items, answer->without.count, sizeof(uint64_t),
		       compare_uint64);
}

void name_index_answer_free(struct name_index_answer *answer)
{
	array_free(&answer->without);
}
