/* The two ways that bytes travel inside a packet: as hex, and as binary with escapes. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"

/* The value of a hex digit, or -1. */
int hex_digit(char c);

void hex_encode(struct buffer *out, const void *data, size_t size);
void hex_encode_string(struct buffer *out, const char *string);
void hex_encode_number(struct buffer *out, uint64_t number); /* with no leading zeros */

/* Fills `size` bytes from twice as many digits. False if one is not hex. */
bool hex_decode(void *out, const char *digits, size_t size);

void binary_encode(struct buffer *out, const void *data, size_t size);

/* How many of the first bytes of `data` take at most `room` once they are encoded. */
size_t binary_fitting(const void *data, size_t size, size_t room);

/* False if the text ends in the middle of an escape. */
bool binary_decode(struct buffer *out, const char *text, size_t size);
