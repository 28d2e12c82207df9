#include "protocol/codec.h"

#include <stdint.h>
#include <string.h>

enum {
	ESCAPE = '}',
	ESCAPE_FLIP = 0x20
};

int hex_digit(char c)
{
	unsigned decimal = (unsigned)c - '0', letter = ((unsigned)c | 0x20) - 'a';

	return decimal < 10 ? (int)decimal : letter < 6 ? (int)letter + 10 : -1;
}

static inline char digit_for(uint8_t value)
{
	return (char)(value + (value < 10 ? '0' : 'a' - 10));
}

static inline void write_digits(char *restrict digits, const uint8_t *restrict bytes, size_t size)
{
	for (size_t i = 0; i < size; i++) {
		digits[2 * i] = digit_for(bytes[i] >> 4);
		digits[2 * i + 1] = digit_for(bytes[i] & 15);
	}
}

void hex_encode(struct buffer *out, const void *data, size_t size)
{
	enum {
		LANES = 16 /* a fixed count, which compilers turn into vector code */
	};
	const uint8_t *bytes = data;
	char *room = buffer_reserve(out, 2 * size);
	size_t i = 0;

	if (!room)
		return;
	for (; i + LANES <= size; i += LANES)
		write_digits(room + 2 * i, bytes + i, LANES);
	if (i < size)
		write_digits(room + 2 * i, bytes + i, size - i);
	out->size += 2 * size;
}

void hex_encode_string(struct buffer *out, const char *string)
{
	hex_encode(out, string, strlen(string));
}

bool hex_decode(void *out, const char *digits, size_t size)
{
	unsigned char *bytes = out;

	for (size_t i = 0; i < size; i++) {
		int high = hex_digit(digits[2 * i]), low = hex_digit(digits[2 * i + 1]);

		if (high < 0 || low < 0)
			return false;
		bytes[i] = (unsigned char)(high << 4 | low);
	}
	return true;
}

static const bool special[256] = { ['$'] = true, ['#'] = true, ['*'] = true, ['}'] = true };

size_t binary_fitting(const void *data, size_t size, size_t room)
{
	const unsigned char *bytes = data;
	size_t count = 0;

	for (size_t used = 0; count < size; count++) {
		used += 1 + special[bytes[count]];
		if (used > room)
			break;
	}
	return count;
}

void binary_encode(struct buffer *out, const void *data, size_t size)
{
	const unsigned char *bytes = data;
	char *room = buffer_reserve(out, 2 * size), *next = room;

	if (!room)
		return;
	for (size_t i = 0; i < size; i++) {
		if (special[bytes[i]]) {
			*next++ = ESCAPE;
			*next++ = (char)(bytes[i] ^ ESCAPE_FLIP);
		} else {
			*next++ = (char)bytes[i];
		}
	}
	out->size += (size_t)(next - room);
}

bool binary_decode(struct buffer *out, const char *text, size_t size)
{
	while (size > 0) {
		const char *escape = memchr(text, ESCAPE, size);
		size_t plain = escape ? (size_t)(escape - text) : size;

		buffer_add(out, text, plain);
		if (!escape)
			break;
		if (plain + 1 == size)
			return false;
		buffer_add_char(out, (char)(escape[1] ^ ESCAPE_FLIP));
		text += plain + 2;
		size -= plain + 2;
	}
	return true;
}
