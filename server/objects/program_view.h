/* Read-only access to a traced program. Nothing that comes through it is trusted. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "base/address.h"
#include "base/buffer.h"

/* What stands in for /proc, and for the loader's names, in a saved history. */
struct saved_program {
	const struct buffer *auxv;
	const char *name;
	/* Of the library that has `address` in its data. NULL if it has no other than the loader's.
	 */
	const char *(*name_library)(void *context, addr_t address);
};

struct program_view {
	pid_t pid; /* any live thread: /proc shows little of a leader that has exited */
	unsigned pointer_size;
	void *context;
	/* The number of bytes read, which may be short, or a negative errno. */
	ssize_t (*read)(void *context, addr_t address, void *out, size_t size);
	const struct arch *arch;	   /* optional */
	const struct saved_program *saved; /* NULL for a program that /proc describes */
};

enum {
	PROGRAM_MAX_WORDS = 8
};

/* False unless all `size` bytes were read. */
bool program_read(const struct program_view *view, addr_t address, void *out, size_t size);

/* Up to PROGRAM_MAX_WORDS pointer-sized words, in one read. */
bool program_read_words(const struct program_view *view, addr_t address, uint64_t *words,
			size_t count);

/* False if the string is unreadable or does not fit. */
bool program_read_string(const struct program_view *view, addr_t address, char *out, size_t size);

/* Word number `index` of bytes that came from a program with this size of pointer. */
uint64_t program_word(unsigned pointer_size, const void *words, size_t index);
