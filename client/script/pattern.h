/* Perl-style regular expressions over bytes. A group such as (?<pid>[0-9a-f]+) sets a variable. */
#pragma once

#include "client/script/template.h"

/* Checks the syntax, and gives each named group an empty value. */
int pattern_declare(struct scanner pattern, struct variables *variables, struct error *error);

/* Returns 1 if `pattern` matches all of `text`, zero if not, or a negative errno. */
int pattern_match(struct scanner pattern, struct scanner text, struct variables *variables,
		  struct error *error);
