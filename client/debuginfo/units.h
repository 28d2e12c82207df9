/*
 * Choosing the units that are worth reading. A result holds every unit that qualifies, and perhaps
 * others. Calls append to `units`, and return zero or -ENOMEM. `dwarf` may be NULL.
 */
#pragma once

#include "client/debuginfo/die.h"

int units_all(Dwarf *dwarf, die_list *units);

/* Those that define something called `name`, or `name<...>`, or hold an inlined copy of it. */
int units_naming(Dwarf *dwarf, const char *name, die_list *units);

/* Those with code from a file that is called `name`, which has no folder. */
int units_with_file(Dwarf *dwarf, const char *name, die_list *units);

/* False if a copy of a function can have its origin in another unit, as after LTO or dwz. */
bool units_are_self_contained(Dwarf *dwarf);

bool unit_at(Dwarf *dwarf, addr_t address, Dwarf_Die *unit);
