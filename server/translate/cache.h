/*
 * The translated fragments of one address space, and the links between them. Code is only ever
 * added, so a thread may stay in a fragment that has been dropped until the cache is emptied.
 */
#pragma once

#include "server/history/block.h"
#include "server/translate/source.h"

struct fragment {
	const struct block *block;
	struct fragment *next_in_page;
	uint32_t start, entry, check, chain; /* as in struct jit_fragment */
	uint32_t place;
	uint16_t span, mark_count;
	bool is_dropped;
	struct jit_mark marks[];
};

/* Somewhere that a branch leads. Numbers of places and branches count from one. */
struct place {
	addr_t address;
	struct fragment *fragment;
	uint32_t next_in_bucket, first_branch;
	bool is_indirect, has_stub;
	bool is_foreseen; /* it has been tried ahead of need */
};

/* A branch that leads to a place. */
struct branch {
	const struct fragment *owner;
	uint32_t site, next;
};

struct foresight {
	uint32_t place, hops;
};

struct cache {
	struct jit jit;
	struct source source;
	struct block_table *blocks;
	uint32_t size, stubs_end, code_end;
	bool is_full;

	uint32_t *buckets;
	ARRAY(struct place) places;
	ARRAY(struct branch) branches;
	ARRAY(struct fragment *) fragments; /* in the order of their code */
	struct page *pages;

	ARRAY(struct foresight) ahead;
	size_t ahead_done;
};

/* Where a thread stopped in the cache is. */
struct whereabouts {
	const struct jit_mark *mark;
	const struct block *block; /* unless the mark's phase gives the address */
	addr_t start;
	bool is_indirect;
};

int cache_init(struct cache *cache, struct space *space, struct block_table *blocks, uint8_t *view,
	       struct range range, size_t ring_words);
void cache_free(struct cache *cache);

/* Drops everything. No thread may be in it. */
void cache_empty(struct cache *cache);

/* The fragment for `address`, made now if need be. NULL if it cannot be, or the cache is full. */
const struct fragment *cache_provide(struct cache *cache, pid_t tid, addr_t address,
				     bool is_indirect);

/* Translates one fragment that may be needed soon. False if there is none in sight. */
bool cache_work_ahead(struct cache *cache);

/* Drops the fragments made from `range`. Returns whether there were any. */
bool cache_drop(struct cache *cache, struct range range);

void cache_drop_place(struct cache *cache, addr_t address, bool is_indirect);

/* False if `pc` is not in translated code. */
bool cache_locate(const struct cache *cache, addr_t pc, struct whereabouts *whereabouts);
