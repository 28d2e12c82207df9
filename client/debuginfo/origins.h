/*
 * After LTO or dwz, an entry can take its name from an origin in another unit or file. It then
 * holds the offset of that origin, so the search for a name goes on with a search for those
 * offsets.
 */
#pragma once

#include "client/debuginfo/die.h"

/* As units_naming(), for a file that names nothing by way of a table. `callers` is needed. */
int origins_follow(Dwarf *dwarf, const char *name, die_list *units, die_list *callers);
