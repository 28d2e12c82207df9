/* Reads typed arguments from a packet. A call that returns false has matched nothing usable. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/address.h"
#include "base/buffer.h"

struct scanner {
	const char *next, *end;
};

static inline struct scanner scanner_over(const char *text, size_t size)
{
	/* An empty buffer has no data, and C cannot add even zero to NULL. */
	text = text ? text : "";
	return (struct scanner){ text, text + size };
}

static inline struct scanner scanner_of(const char *text)
{
	return scanner_over(text, strlen(text));
}

/* Valid until the buffer changes. */
static inline struct scanner scanner_of_buffer(const struct buffer *buffer)
{
	return scanner_over(buffer->data, buffer->size);
}

static inline size_t scanner_left(const struct scanner *scanner)
{
	return (size_t)(scanner->end - scanner->next);
}

bool scan_end(const struct scanner *scanner);
bool scan_char(struct scanner *scanner, char c);
bool scan_literal(struct scanner *scanner, const char *literal);

/* Whether all that is left is `literal`. Consumes nothing. */
bool scan_equals(const struct scanner *scanner, const char *literal);

/* A number that fits in 64 bits. */
bool scan_hex(struct scanner *scanner, uint64_t *value);
bool scan_decimal(struct scanner *scanner, uint64_t *value);

/* "START,LENGTH" in hex, which must not pass the top of the address space. */
bool scan_range(struct scanner *scanner, struct range *range);

/* The text before the next `separator`, or all of it. The separator is consumed too. */
struct scanner scan_field(struct scanner *scanner, char separator);

/* The text before the next space or tab. All the blanks there are consumed too. */
struct scanner scan_word(struct scanner *scanner);

/* The text before the next LF, CR LF or lone CR, which is consumed too. */
struct scanner scan_line(struct scanner *scanner);

/* What some editors put at the start of a file in UTF-8. */
static inline bool scan_byte_order_mark(struct scanner *scanner)
{
	return scan_literal(scanner, "\xef\xbb\xbf");
}

/* Exactly `size` bytes, as hex. */
bool scan_hex_exact(struct scanner *scanner, void *out, size_t size);

/* Appends a run of hex pairs, which may be empty, as bytes. */
bool scan_hex_bytes(struct scanner *scanner, struct buffer *out);

/* The same for text, which may hold no NUL. */
bool scan_hex_string(struct scanner *scanner, struct buffer *out);

/* Appends all that is left, as escaped binary. */
bool scan_binary(struct scanner *scanner, struct buffer *out);
