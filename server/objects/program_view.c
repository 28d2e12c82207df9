#include "server/objects/program_view.h"

#include <string.h>

#include "base/macros.h"

enum {
	STRING_STEP = 256 /* most paths fit, and so take one read */
};

bool program_read(const struct program_view *view, addr_t address, void *out, size_t size)
{
	return view->read(view->context, address, out, size) == (ssize_t)size;
}

uint64_t program_word(unsigned pointer_size, const void *words, size_t index)
{
	const char *at = (const char *)words + index * pointer_size;
	uint64_t wide;
	uint32_t narrow;

	if (pointer_size == sizeof(narrow)) {
		memcpy(&narrow, at, sizeof(narrow));
		return narrow;
	}
	memcpy(&wide, at, sizeof(wide));
	return wide;
}

bool program_read_words(const struct program_view *view, addr_t address, uint64_t *words,
			size_t count)
{
	uint64_t raw[PROGRAM_MAX_WORDS];

	if (count > PROGRAM_MAX_WORDS ||
	    !program_read(view, address, raw, count * view->pointer_size))
		return false;
	for (size_t i = 0; i < count; i++)
		words[i] = program_word(view->pointer_size, raw, i);
	return true;
}

bool program_read_string(const struct program_view *view, addr_t address, char *out, size_t size)
{
	for (size_t have = 0; have < size;) {
		ssize_t got = view->read(view->context, address + have, out + have,
					 MIN(size - have, STRING_STEP));

		if (got <= 0)
			return false;
		if (memchr(out + have, '\0', (size_t)got))
			return true;
		have += (size_t)got;
	}
	return false;
}
