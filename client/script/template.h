/* The text of a script's line: bytes, escapes such as \x03, and values such as ${pc|swap}. */
#pragma once

#include "base/containers.h"
#include "base/error.h"
#include "protocol/scanner.h"

struct variable {
	struct buffer value;
	UT_hash_handle hh;
	char name[];
};

/* Starts zeroed. */
struct variables {
	struct variable *first;
};

/* `name` is letters, digits and underscores. */
int variables_set(struct variables *variables, struct scanner name, struct scanner value,
		  struct error *error);
int variables_copy(struct variables *copy, const struct variables *variables, struct error *error);
void variables_free(struct variables *variables);

/* Appends the bytes that `text` stands for. */
int template_expand(struct scanner text, const struct variables *variables, struct buffer *out,
		    struct error *error);

/* The same for a regular expression: escapes are left to it, and a value matches only itself. */
int template_expand_pattern(struct scanner text, const struct variables *variables,
			    struct buffer *out, struct error *error);
