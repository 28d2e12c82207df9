/* The auxiliary vector: what the kernel told a program about itself when it started. */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#include "server/objects/program_view.h"

/* Appends the vector as it is, which is also the qXfer:auxv object. */
int auxv_read(pid_t pid, struct buffer *out);

int auxv_of_view(const struct program_view *view, struct buffer *out);

/* The value of the entry `type`, such as AT_ENTRY, in such a vector. Zero if there is none. */
uint64_t auxv_find(const struct buffer *auxv, unsigned pointer_size, uint64_t type);
