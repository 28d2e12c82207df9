/* The places that branches lead to, by address. Their numbers count from one. */
#pragma once

#include "base/address.h"
#include "base/array.h"

/* How a place is reached. Each way has a fragment of its own. */
enum way {
	WAY_DIRECT,
	WAY_INDIRECT,
	WAY_PAST_BREAKPOINT, /* by the stub alone, for a thread that has hit the one there */
};

struct place {
	addr_t address;
	uint32_t next_in_bucket;
	uint32_t fragment, first_branch; /* zero for none */
	uint8_t way;			 /* enum way */
	bool has_stub;
	bool is_foreseen; /* it has been tried ahead of need */
};

/* Starts zeroed. */
struct places {
	ARRAY(struct place) all;
	uint32_t *buckets;
	size_t bucket_count;
};

static inline struct place *place_at(const struct places *places, uint32_t number)
{
	return &places->all.items[number - 1];
}

bool places_reserve(struct places *places, size_t extra);

/* Starts to load what a later search for `address` will read. */
void places_prefetch(const struct places *places, addr_t address);

/* Zero if there is none. */
uint32_t place_find(const struct places *places, addr_t address, enum way way);

/* There must be room for one more. */
uint32_t place_find_or_add(struct places *places, addr_t address, enum way way);

void places_free(struct places *places);
