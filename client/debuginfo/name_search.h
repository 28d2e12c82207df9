/* Choosing the units that are worth reading for a name, as units.h does for a file. */
#pragma once

#include "client/debuginfo/units.h"

/*
 * Those that define something called `name`, or `name<...>`, or hold an inlined copy of it. A unit
 * that only has such copies may be left out, and the functions around those then go to `callers`,
 * which may be NULL. Both lists start empty.
 */
int units_naming(Dwarf *dwarf, const char *name, die_list *units, die_list *callers);

/* False if a copy of a function can have its origin in another unit, as after LTO or dwz. */
bool units_are_self_contained(Dwarf *dwarf);
