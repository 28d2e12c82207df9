/* The small pieces that the parts of a probe are made of. */
#pragma once

#include <ctype.h>
#include <string.h>

#include "protocol/scanner.h"

/* The arguments of a "%.*s". */
#define SCANNER_TEXT(scanner) (int)scanner_left(&(scanner)), (scanner).next

/* Compilers take UTF-8 in identifiers. */
static inline bool is_identifier_char(char c)
{
	return isalnum((unsigned char)c) || c == '_' || (unsigned char)c >= 0x80;
}

static inline bool scan_identifier(struct scanner *scanner, struct scanner *name)
{
	name->next = scanner->next;
	if (!scan_end(scanner) && isdigit((unsigned char)*scanner->next))
		return false;
	while (!scan_end(scanner) && is_identifier_char(*scanner->next))
		scanner->next++;
	name->end = scanner->next;
	return !scan_end(name);
}

/* An identifier and then `after`. Consumes nothing unless both are there. */
static inline bool scan_label(struct scanner *scanner, char after, struct scanner *name)
{
	struct scanner rest = *scanner;

	if (!scan_identifier(&rest, name) || !scan_char(&rest, after))
		return false;
	*scanner = rest;
	return true;
}

/* Decimal, or hex after 0x. */
static inline bool scan_number(struct scanner *scanner, uint64_t *value)
{
	if (scan_literal(scanner, "0x") || scan_literal(scanner, "0X"))
		return scan_hex(scanner, value);
	return scan_decimal(scanner, value);
}

static inline void scan_spaces(struct scanner *scanner)
{
	while (!scan_end(scanner) && isspace((unsigned char)*scanner->next))
		scanner->next++;
}

/* All that is left, as a new string, or NULL. */
static inline char *scanner_copy(struct scanner scanner)
{
	return strndup(scanner.next, scanner_left(&scanner));
}
