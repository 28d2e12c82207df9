/* The text of a script's line: bytes, escapes such as \x03, and values such as ${pc|swap}. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "protocol/scanner.h"

struct binding {
	char *name;
	struct buffer value;
};

typedef ARRAY(struct binding) binding_list;

/* `name` is letters, digits and underscores. */
int bindings_set(binding_list *variables, struct scanner name, struct scanner value,
		 struct error *error);
void bindings_free(binding_list *variables);

/* Appends the bytes that `text` stands for. */
int template_expand(struct scanner text, const binding_list *variables, struct buffer *out,
		    struct error *error);

/* The same for a regular expression: escapes are left to it, and a value matches only itself. */
int template_expand_pattern(struct scanner text, const binding_list *variables, struct buffer *out,
			    struct error *error);
