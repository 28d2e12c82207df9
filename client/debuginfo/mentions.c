#include "client/debuginfo/mentions.h"

enum {
	SHORTEST_SIEVED = 3 /* bytes: wherever those are, a pair of them starts at an even offset */
};

/* What is sought, with the pairs of bytes that it has at its offsets 0 and 1. */
struct sieve {
	const offset_list *words;
	const char *name; /* or NULL */
	bool has_pair[UINT16_MAX + 1];
};

/* The linker lets a string be the tail of another, so a match need not follow a NUL. */
static bool starts_with_name(struct scanner bytes, const char *name)
{
	return scan_literal(&bytes, name) && (scan_char(&bytes, '\0') || scan_char(&bytes, '<'));
}

bool mentions_of_name(struct scanner section, const char *name, offset_list *found)
{
	size_t size = strlen(name);

	for (const char *at = section.next;
	     at < section.end && (at = memmem(at, (size_t)(section.end - at), name, size)); at++)
		if (starts_with_name((struct scanner){ at, section.end }, name) &&
		    !array_push(found, (uint64_t)(at - section.next)))
			return false;
	array_sort(found, compare_uint64);
	return true;
}

static uint16_t pair_at(const char *bytes)
{
	uint16_t pair;

	memcpy(&pair, bytes, sizeof(pair));
	return pair;
}

static void add_pairs(struct sieve *sieve, const char *bytes)
{
	sieve->has_pair[pair_at(bytes)] = sieve->has_pair[pair_at(bytes + 1)] = true;
}

static bool is_mention(const struct sieve *sieve, struct scanner bytes)
{
	uint32_t word;

	if (scanner_left(&bytes) < sizeof(word))
		return false;
	memcpy(&word, bytes.next, sizeof(word));
	return sieve->has_pair[pair_at(bytes.next)] && sieve->has_pair[pair_at(bytes.next + 1)] &&
	       (offset_list_has(sieve->words, range_at(word, 1)) ||
		(sieve->name && starts_with_name(bytes, sieve->name)));
}

static bool may_mention(const struct sieve *sieve, const char bytes[static 8])
{
	const bool *has = sieve->has_pair;

	return has[pair_at(bytes)] | has[pair_at(bytes + 2)] | has[pair_at(bytes + 4)] |
	       has[pair_at(bytes + 6)];
}

static bool sift(const struct sieve *sieve, struct scanner section, offset_list *found)
{
	const size_t step = 8, size = scanner_left(&section);

	for (size_t even = 0; even < size; even += step) {
		while (even + step < size && !may_mention(sieve, section.next + even))
			even += step;
		for (size_t at = MAX(even, 1) - 1; at < MIN(even + step - 1, size); at++)
			if (is_mention(sieve, (struct scanner){ section.next + at, section.end }) &&
			    !array_push(found, at))
				return false;
	}
	array_sort(found, compare_uint64);
	return true;
}

bool mentions_of_words(struct scanner section, offset_list *words, const char *name,
		       offset_list *found)
{
	bool is_short = name && strlen(name) < SHORTEST_SIEVED;
	struct sieve sieve = { .words = words, .name = is_short ? NULL : name };

	array_sort(words, compare_uint64);
	array_for_each(word, words)
		add_pairs(&sieve, (const char *)&(uint32_t){ (uint32_t)*word });
	if (sieve.name)
		add_pairs(&sieve, name);
	return (!is_short || mentions_of_name(section, name, found)) &&
	       sift(&sieve, section, found);
}
