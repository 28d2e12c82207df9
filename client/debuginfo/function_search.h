/* Finding functions by name. */
#pragma once

#include "client/debuginfo/function.h"

/*
 * Appends every copy of the functions that `name` stands for; name_pattern.h tells how it may be
 * written, and a linker's name will also do. `file` may be NULL. Finding none is no error,
 * but an indirect function is refused with -ENOTSUP.
 */
int functions_named(struct module *module, const char *name, const char *file, function_list *found,
		    struct error *error);

/* Appends the names of a few functions that are most like `name`, with commas between. */
void functions_suggest(struct module *module, const char *name, struct buffer *out);

/* Whether `tail` is all of the path of `file`, a file of `die`'s unit, or its last parts. */
bool source_file_matches(Dwarf_Die *die, const char *file, const char *tail);
