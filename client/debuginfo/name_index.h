/*
 * .debug_names, which tells in which units a name is defined or inlined. GDB's .gdb_index is not
 * used, since it gives only one unit for a static or inlined function.
 */
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"

/* Starts zeroed. */
struct name_index_answer {
	ARRAY(uint64_t) without; /* the offsets of units that are known to lack the name, sorted */
};

/* Looks for `name` and `name<...>`. A missing or damaged index rules nothing out. */
int name_index_find(Dwarf *dwarf, const char *name, struct name_index_answer *answer);
bool name_index_rules_out(const struct name_index_answer *answer, uint64_t unit_offset);
void name_index_answer_free(struct name_index_answer *answer);
