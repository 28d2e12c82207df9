/* The lines of a source file on this machine. */
#pragma once

#include "base/array.h"
#include "base/error.h"
#include "client/debuginfo/die.h"
#include "protocol/scanner.h"

enum {
	SOURCE_MAX_SIZE = 256 << 20
};

/* Starts zeroed. */
struct source_text {
	struct buffer path; /* as it was compiled */
	struct buffer bytes;
	ARRAY(struct scanner) lines; /* without their ends; line 1 is the first */
};

/*
 * Reads `file`, a file of `die`'s unit, unless `text` holds that already. With a `folder`, ever
 * shorter tails of the path are tried under it first.
 */
int source_text_read(struct source_text *text, Dwarf_Die *die, const char *file, const char *folder,
		     struct error *error);
void source_text_free(struct source_text *text);

/* Whether the whole line matches a pattern with *, ? and [...]. White space does not count. */
bool source_text_matches(const struct source_text *text, unsigned line, const char *pattern);
