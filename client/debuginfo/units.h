/*
 * Choosing the units that are worth reading. A result holds every unit that qualifies, and perhaps
 * others. Calls append to `units`, and return zero or -ENOMEM. `dwarf` may be NULL.
 */
#pragma once

#include "client/debuginfo/die.h"
#include "protocol/scanner.h"

/* Steps through them all, but for units of types. It starts zeroed. */
struct unit_cursor {
	Dwarf_CU *unit;
	Dwarf_Die die;	   /* in this file */
	Dwarf_Die content; /* the same, unless the entries are in a .dwo file */
};

bool units_next(Dwarf *dwarf, struct unit_cursor *cursor);

int units_all(Dwarf *dwarf, die_list *units);

/* Those with code from a file that is called `name`, which has no folder. */
int units_with_file(Dwarf *dwarf, const char *name, die_list *units);

/* Its bytes in `info`, which is the section. */
struct range unit_extent(struct scanner info, Dwarf_Die *unit);
