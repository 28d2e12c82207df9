#include "server/translate/cache.h"

#include <errno.h>

#include "server/history/journal.h"

enum {
	SHARE_OF_STUBS = 4,
	FRAGMENT_ALIGNMENT = 16,
	MOST_HOPS = 6,
};

_Static_assert((int)JIT_MAX_INSNS <= (int)BLOCK_MAX_INSNS, "a block describes a whole fragment");

/* The fragments that start in one page. */
struct fragment_page {
	struct page page;
	struct fragment *first;
};

static struct place *place_at(const struct cache *cache, uint32_t number)
{
	return &cache->places.items[number - 1];
}

static uint32_t stub_of(uint32_t number)
{
	return CACHE_FREE + (number - 1) * JIT_STUB_SIZE;
}

static uint32_t find_place(const struct cache *cache, addr_t address, bool is_indirect)
{
	uint32_t number = cache->buckets[address % JIT_BUCKETS];

	while (number && (place_at(cache, number)->address != address ||
			  place_at(cache, number)->is_indirect != is_indirect))
		number = place_at(cache, number)->next_in_bucket;
	return number;
}

/* There must be room for one more. */
static uint32_t find_or_add_place(struct cache *cache, addr_t address, bool is_indirect)
{
	uint32_t *bucket = &cache->buckets[address % JIT_BUCKETS];
	uint32_t number = find_place(cache, address, is_indirect);

	if (number)
		return number;
	cache->places.items[cache->places.count++] = (struct place){ .address = address,
								     .next_in_bucket = *bucket,
								     .is_indirect = is_indirect };
	return *bucket = (uint32_t)cache->places.count;
}

/* Where a direct branch to the place goes. */
static uint32_t destination_of(struct cache *cache, uint32_t number)
{
	struct place *place = place_at(cache, number);

	if (place->fragment)
		return place->fragment->entry;
	if (!place->has_stub)
		jit_emit_stub(&cache->jit, stub_of(number), place->address);
	place->has_stub = true;
	return stub_of(number);
}

/* The chain always runs from older places to newer, so a thread that is in it finds its end. */
static void rebuild_chain(struct cache *cache, size_t bucket)
{
	uint32_t next = jit_dispatch_miss();

	for (uint32_t number = cache->buckets[bucket]; number;
	     number = place_at(cache, number)->next_in_bucket) {
		const struct place *place = place_at(cache, number);

		if (place->is_indirect && place->fragment) {
			jit_aim(&cache->jit, place->fragment->chain, next);
			next = place->fragment->check;
		}
	}
	__atomic_store_n(&cache->source.header->dispatch[bucket], cache->jit.base + next,
			 __ATOMIC_RELEASE);
}

/* Makes `fragment`, or none, the one that every branch to the place reaches. */
static void occupy(struct cache *cache, uint32_t number, struct fragment *fragment)
{
	struct place *place = place_at(cache, number);
	uint32_t *link = &place->first_branch;

	place->fragment = fragment;
	if (place->is_indirect)
		rebuild_chain(cache, place->address % JIT_BUCKETS);
	while (*link) {
		struct branch *branch = &cache->branches.items[*link - 1];

		if (!fragment || !branch->owner->is_dropped)
			jit_aim(&cache->jit, branch->site, destination_of(cache, number));
		if (branch->owner->is_dropped)
			*link = branch->next;
		else
			link = &branch->next;
	}
}

static void foresee(struct cache *cache, uint32_t number, uint32_t hops)
{
	const struct place *place = place_at(cache, number);

	if (!place->fragment && !place->is_foreseen && hops <= MOST_HOPS)
		(void)array_push(&cache->ahead, (struct foresight){ number, hops });
}

static void connect_exits(struct cache *cache, const struct fragment *fragment,
			  const struct jit_fragment *code, uint32_t hops)
{
	struct insn last = block_insn(fragment->block, fragment->block->count - 1U);

	for (unsigned i = code->exit_count; i-- > 0;) {
		uint32_t number = find_or_add_place(cache, code->exits[i].target, false);
		struct place *place = place_at(cache, number);

		jit_aim(&cache->jit, code->exits[i].site, destination_of(cache, number));
		cache->branches.items[cache->branches.count++] =
			(struct branch){ fragment, code->exits[i].site, place->first_branch };
		place->first_branch = (uint32_t)cache->branches.count;
		foresee(cache, number, hops + 1);
	}
	if (last.kind == INSN_CALL || last.kind == INSN_INDIRECT_CALL || last.kind == INSN_SYSCALL)
		foresee(cache, find_or_add_place(cache, insn_end(&last), true), hops + 1);
}

/* Whether one more fragment fits, with all the places and branches that it could bring. */
static bool reserve(struct cache *cache)
{
	size_t most = JIT_MAX_INSNS + 3;

	cache->is_full = cache->code_end + JIT_MAX_CODE > cache->size ||
			 stub_of((uint32_t)(cache->places.count + most)) > cache->stubs_end ||
			 !array_reserve(&cache->places, most) ||
			 !array_reserve(&cache->branches, most) ||
			 !array_reserve(&cache->fragments, 1);
	return !cache->is_full;
}

static bool read_code(struct cache *cache, pid_t tid, struct jit_source *code)
{
	struct source *source = &cache->source;

	if (!source_read(source, tid, code))
		return false;
	jit_read(code);
	for (unsigned i = 0; i < code->descriptor_count; i++) {
		const struct sequence *sequence = sequences_discover(
			&source->sequences, source->space, code->descriptors[i], code->start);

		if (sequence) {
			cache_drop(cache, sequence->range);
			return read_code(cache, tid, code);
		}
	}
	return code->count > 0;
}

static struct fragment *keep_fragment(struct cache *cache, const struct block *block,
				      const struct jit_fragment *code, uint32_t place)
{
	struct insn last = block_insn(block, block->count - 1U);
	size_t marks_size = code->mark_count * sizeof(code->marks[0]);
	struct page *page = page_find(cache->pages, block->start);
	struct fragment *fragment;

	if ((!page &&
	     !(page = page_add(&cache->pages, block->start, sizeof(struct fragment_page)))) ||
	    !(fragment = malloc(sizeof(*fragment) + marks_size)))
		return NULL;
	*fragment = (struct fragment){ .block = block,
				       .next_in_page = ((struct fragment_page *)page)->first,
				       .start = code->start,
				       .entry = code->entry,
				       .check = code->check,
				       .chain = code->chain,
				       .place = place,
				       .span = (uint16_t)(insn_end(&last) - block->start),
				       .mark_count = (uint16_t)code->mark_count };
	memcpy(fragment->marks, code->marks, marks_size);
	((struct fragment_page *)page)->first = fragment;
	cache->fragments.items[cache->fragments.count++] = fragment;
	cache->code_end = roundup(code->end, FRAGMENT_ALIGNMENT);
	return fragment;
}

static struct fragment *translate(struct cache *cache, pid_t tid, uint32_t number, uint32_t hops)
{
	struct jit_fragment code;
	struct jit_source source;
	struct fragment *fragment;
	struct block *block;

	source.start = place_at(cache, number)->address;
	source.is_indirect = place_at(cache, number)->is_indirect;
	if (!read_code(cache, tid, &source) ||
	    !(block = block_create(cache->blocks, source.insns, source.count,
				   source.is_indirect ? ENTERED_INDIRECTLY : ENTERED_DIRECTLY)))
		return NULL;
	jit_emit(&cache->jit, &source, block->id, journal_word(WORD_EXIT, 0), cache->code_end,
		 &code);
	if (!(fragment = keep_fragment(cache, block, &code, number))) {
		block->is_in_use = false;
		return NULL;
	}
	connect_exits(cache, fragment, &code, hops);
	occupy(cache, number, fragment);
	return fragment;
}

const struct fragment *cache_provide(struct cache *cache, pid_t tid, addr_t address,
				     bool is_indirect)
{
	uint32_t number;

	if (!reserve(cache))
		return NULL;
	number = find_or_add_place(cache, address, is_indirect);
	if (place_at(cache, number)->fragment)
		return place_at(cache, number)->fragment;
	cache->ahead.count = cache->ahead_done = 0;
	return translate(cache, tid, number, 0);
}

bool cache_work_ahead(struct cache *cache)
{
	while (cache->ahead_done < cache->ahead.count && reserve(cache)) {
		struct foresight next = cache->ahead.items[cache->ahead_done++];
		struct place *place = place_at(cache, next.place);

		if (place->fragment || place->is_foreseen)
			continue;
		place->is_foreseen = true;
		translate(cache, 0, next.place, next.hops);
		return true;
	}
	return false;
}

struct dropping {
	struct cache *cache;
	struct range range;
	const struct fragment *only;
	bool has_dropped;
};

static bool drop_from_page(void *context, struct page *page)
{
	struct fragment **first = &((struct fragment_page *)page)->first, **link = first;
	struct dropping *dropping = context;

	while (*link) {
		struct fragment *fragment = *link;

		if (dropping->only
			    ? fragment == dropping->only
			    : range_overlaps(dropping->range,
					     range_at(fragment->block->start, fragment->span))) {
			occupy(dropping->cache, fragment->place, NULL);
			fragment->is_dropped = dropping->has_dropped = true;
			*link = fragment->next_in_page;
		} else {
			link = &fragment->next_in_page;
		}
	}
	return *first != NULL;
}

bool cache_drop(struct cache *cache, struct range range)
{
	struct dropping dropping = { .cache = cache, .range = range };

	range.start -= MIN(range.start, (addr_t)JIT_MAX_SPAN);
	pages_remove(&cache->pages, range, drop_from_page, &dropping);
	return dropping.has_dropped;
}

void cache_drop_place(struct cache *cache, addr_t address, bool is_indirect)
{
	uint32_t number = find_place(cache, address, is_indirect);
	struct dropping dropping = { .cache = cache,
				     .only = number ? place_at(cache, number)->fragment : NULL };

	pages_remove(&cache->pages, range_at(address, 1), drop_from_page, &dropping);
}

static const struct fragment *fragment_around(const struct cache *cache, uint32_t offset)
{
	size_t low = 0, high = cache->fragments.count;

	while (high - low > 1) {
		size_t middle = (low + high) / 2;

		if (cache->fragments.items[middle]->start <= offset)
			low = middle;
		else
			high = middle;
	}
	return cache->fragments.items[low];
}

bool cache_locate(const struct cache *cache, addr_t pc, struct whereabouts *whereabouts)
{
	uint32_t offset = (uint32_t)(pc - cache->jit.base);
	const struct fragment *fragment;

	*whereabouts = (struct whereabouts){ 0 };
	if (pc - cache->jit.base >= cache->code_end || offset < CACHE_RUNTIME)
		return false;
	if (offset < CACHE_FREE) {
		whereabouts->mark = jit_runtime_mark(offset - CACHE_RUNTIME);
	} else if (offset < stub_of((uint32_t)cache->places.count + 1)) {
		whereabouts->mark = jit_stub_mark((offset - CACHE_FREE) % JIT_STUB_SIZE);
		whereabouts->start =
			cache->places.items[(offset - CACHE_FREE) / JIT_STUB_SIZE].address;
	} else if (offset >= cache->stubs_end) {
		fragment = fragment_around(cache, offset);
		*whereabouts =
			(struct whereabouts){ jit_find_mark(fragment->marks, fragment->mark_count,
							    offset - fragment->start),
					      fragment->block, fragment->block->start,
					      fragment->block->entry == ENTERED_INDIRECTLY };
	}
	return whereabouts->mark != NULL;
}

static void forget_fragments(struct cache *cache)
{
	array_for_each(fragment, &cache->fragments) {
		block_find(cache->blocks, (*fragment)->block->id)->is_in_use = false;
		free(*fragment);
	}
	pages_remove(&cache->pages, range_at(0, UINT64_MAX), NULL, NULL);
	array_free(&cache->fragments);
	array_free(&cache->places);
	array_free(&cache->branches);
	array_free(&cache->ahead);
}

void cache_empty(struct cache *cache)
{
	forget_fragments(cache);
	source_forget_bytes(&cache->source, range_at(0, UINT64_MAX));
	memset(cache->buckets, 0, JIT_BUCKETS * sizeof(*cache->buckets));
	for (size_t bucket = 0; bucket < JIT_BUCKETS; bucket++)
		rebuild_chain(cache, bucket);
	cache->code_end = cache->stubs_end;
	cache->is_full = false;
}

int cache_init(struct cache *cache, struct space *space, struct block_table *blocks, uint8_t *view,
	       struct range range, size_t ring_words)
{
	uint32_t size = (uint32_t)range_size(range);

	*cache = (struct cache){ .source = { .space = space, .header = (struct jit_header *)view },
				 .blocks = blocks,
				 .size = size,
				 .stubs_end = CACHE_FREE + size / SHARE_OF_STUBS,
				 .buckets = calloc(JIT_BUCKETS, sizeof(*cache->buckets)) };
	cache->code_end = cache->stubs_end;
	jit_init(&cache->jit, view, range.start, ring_words);
	return cache->buckets ? 0 : -ENOMEM;
}

void cache_free(struct cache *cache)
{
	forget_fragments(cache);
	source_free(&cache->source);
	free(cache->buckets);
	*cache = (struct cache){ 0 };
}
