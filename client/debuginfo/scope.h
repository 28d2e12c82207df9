/* The variables that can be named at a place in the code. */
#pragma once

#include "client/debuginfo/function.h"

/* Each appends to `found`, and returns zero or -ENOMEM. */

/* Parameters first, in order. One that is hidden by another of its name is left out. */
int scope_locals(const struct function *function, addr_t address, die_list *found);

/* Those that the function's unit defines or declares outside any function. */
int scope_globals(const struct function *function, die_list *found);

/* Seeks a global in the function's unit, and then in every other. Fails with -ENOENT too. */
int scope_find_global(struct module *module, const struct function *function, const char *name,
		      Dwarf_Die *variable);

/* NULL if the list has no such name. */
Dwarf_Die *scope_find(const die_list *variables, const char *name);

static inline bool scope_is_parameter(Dwarf_Die *variable)
{
	return dwarf_tag(variable) == DW_TAG_formal_parameter;
}
