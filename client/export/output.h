/* Text or JSON by the million lines. A failure is kept for output_close() to report. */
#pragma once

#include <stdint.h>
#include <stdio.h>
#include <string.h>

#include "base/buffer.h"
#include "base/error.h"
#include "client/export/phrases.h"

enum colour {
	COLOUR_NONE,
	COLOUR_NAME,
	COLOUR_DETAIL,
	COLOUR_ALARM,
};

struct output {
	FILE *file;
	bool is_json, is_terminal, has_colour;
	struct buffer pending;
	struct phrases names, instructions;
	int status;
};

void output_open(struct output *output, FILE *file, bool is_json);

/* Leaves the file open. */
int output_close(struct output *output, struct error *error);

/* As it is. Most of a listing is literals, which the compiler copies in line. */
static inline void output_add(struct output *output, const char *text)
{
	struct buffer *pending = &output->pending;
	size_t size = strlen(text);

	if (size < pending->capacity - pending->size || buffer_reserve(pending, size)) {
		memcpy(pending->data + pending->size, text, size + 1);
		pending->size += size;
	}
}

/* Text from the program: made printable, or as a JSON string. */
void output_add_text(struct output *output, const char *text);

/* The same, but quicker, for text that stays at its address for as long as `output` is open. */
void output_add_name(struct output *output, const char *name);

void output_add_decimal(struct output *output, uint64_t number);
void output_add_hex(struct output *output, uint64_t number);
void output_set_colour(struct output *output, enum colour colour);

/* False if nothing more can be written. */
bool output_end_line(struct output *output);
