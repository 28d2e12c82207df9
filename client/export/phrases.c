#include "client/export/phrases.h"

#include <stdlib.h>

enum {
	SLOTS = 65521 /* a prime, since keys that are addresses share their low bits */
};

struct phrase {
	uint64_t key;
	struct buffer text;
};

bool phrases_repeat(const struct phrases *phrases, uint64_t key, struct buffer *out)
{
	const struct phrase *phrase = phrases->slots ? phrases->slots[key % SLOTS] : NULL;

	if (!phrase || phrase->key != key || phrase->text.failed)
		return false;
	buffer_add(out, phrase->text.data, phrase->text.size);
	return true;
}

void phrases_keep(struct phrases *phrases, uint64_t key, const struct buffer *made, size_t start)
{
	struct phrase **slot;

	if (made->size == start ||
	    (!phrases->slots && !(phrases->slots = calloc(SLOTS, sizeof(struct phrase *)))))
		return;
	slot = &phrases->slots[key % SLOTS];
	if (!*slot && !(*slot = calloc(1, sizeof(**slot))))
		return;
	(*slot)->key = key;
	buffer_clear(&(*slot)->text);
	buffer_add(&(*slot)->text, made->data + start, made->size - start);
}

void phrases_free(struct phrases *phrases)
{
	for (size_t i = 0; phrases->slots && i < SLOTS; i++) {
		if (phrases->slots[i])
			buffer_free(&phrases->slots[i]->text);
		free(phrases->slots[i]);
	}
	free(phrases->slots);
}
