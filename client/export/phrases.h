/* Text that is slow to make and often wanted again, by a key. Any of it may be forgotten. */
#pragma once

#include <stdint.h>

#include "base/buffer.h"

/* Starts zeroed. */
struct phrases {
	struct phrase **slots; /* by a hash of the key */
};

/* Appends the text for `key` to `out`. False if there is none. */
bool phrases_repeat(const struct phrases *phrases, uint64_t key, struct buffer *out);

/* Keeps what `made` has from `start` on. */
void phrases_keep(struct phrases *phrases, uint64_t key, const struct buffer *made, size_t start);
void phrases_free(struct phrases *phrases);
