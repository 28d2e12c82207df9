#include "server/translate/place.h"

enum {
	FIRST_BUCKETS = 1 << 16,
	GROWTH = 4,
};

/* Neighbours in the code are neighbours here, which saves most of the cache misses. */
static uint32_t *bucket_of(const struct places *places, addr_t address)
{
	return &places->buckets[(address / 4) & (places->bucket_count - 1)];
}

static void add_to_bucket(struct places *places, uint32_t number)
{
	struct place *place = place_at(places, number);
	uint32_t *bucket = bucket_of(places, place->address);

	place->next_in_bucket = *bucket;
	*bucket = number;
}

bool places_reserve(struct places *places, size_t extra)
{
	size_t count = places->buckets ? places->bucket_count * GROWTH : FIRST_BUCKETS;
	uint32_t *buckets;

	if (2 * places->all.count >= places->bucket_count) {
		if (!(buckets = calloc(count, sizeof(*buckets))))
			return false;
		free(places->buckets);
		places->buckets = buckets;
		places->bucket_count = count;
		for (uint32_t number = 1; number <= places->all.count; number++)
			add_to_bucket(places, number);
	}
	return array_reserve(&places->all, extra);
}

void places_prefetch(const struct places *places, addr_t address)
{
	__builtin_prefetch(bucket_of(places, address));
}

uint32_t place_find(const struct places *places, addr_t address, enum way way)
{
	uint32_t number = places->buckets ? *bucket_of(places, address) : 0;

	while (number && (place_at(places, number)->address != address ||
			  place_at(places, number)->way != way))
		number = place_at(places, number)->next_in_bucket;
	return number;
}

uint32_t place_find_or_add(struct places *places, addr_t address, enum way way)
{
	uint32_t number = place_find(places, address, way);

	if (number)
		return number;
	places->all.items[places->all.count++] = (struct place){ .address = address, .way = way };
	add_to_bucket(places, (uint32_t)places->all.count);
	return (uint32_t)places->all.count;
}

void places_free(struct places *places)
{
	array_free(&places->all);
	free(places->buckets);
	*places = (struct places){ 0 };
}
