/*
 * A block describes a piece of code: one way in, and one way out for each branch. A journal names
 * blocks by number and so holds no addresses; the table keeps a block for as long as one might.
 */
#pragma once

#include "arch/insn.h"
#include "base/array.h"
#include "base/containers.h"

struct journal;

enum {
	BLOCK_MAX_INSNS = 64
};

/* How a block is reached. The one before it then shows which way out was taken. */
enum block_entry {
	ENTERED_DIRECTLY,
	ENTERED_INDIRECTLY,
	ENTERED_ANYHOW,
};

struct block_insn {
	int32_t distance; /* from the instruction's end to its target */
	uint16_t offset;  /* from the block's start */
	uint8_t size, kind;
};

struct block {
	addr_t start;
	uint32_t id;
	uint32_t digest; /* of its bytes, if its maker knew them; saves decoding them to compare */
	uint32_t checked_in; /* the replay that last compared it with the program's code */
	uint8_t matching;    /* how many of its first instructions were the same then */
	bool is_in_use;	     /* it may be logged again */
	bool is_marked;
	uint8_t entry; /* enum block_entry */
	uint8_t count;
	/* In the order that they run: past a conditional branch not taken, and through a jump. */
	struct block_insn insns[];
};

/* Starts zeroed. */
struct block_table {
	ARRAY(struct block *) blocks; /* by id less one; NULL where free */
	ARRAY(uint32_t) free_ids;
	size_t collect_at;
	uint32_t replays;
	struct single *singles;
	struct journal *journals; /* all that name these blocks */
};

/* A new block, in use. NULL if memory ran out. */
struct block *block_create(struct block_table *table, const struct insn *insns, size_t count,
			   enum block_entry entry);

/* The block for one instruction run alone. */
struct block *block_for_single(struct block_table *table, const struct insn *insn);

static inline struct block *block_find(const struct block_table *table, uint32_t id)
{
	return id - 1 < table->blocks.count ? table->blocks.items[id - 1] : NULL;
}

static inline struct insn block_insn(const struct block *block, unsigned index)
{
	const struct block_insn *packed = &block->insns[index];
	struct insn insn = { .address = block->start + packed->offset,
			     .size = packed->size,
			     .kind = packed->kind };

	if (insn_has_target(&insn))
		insn.target = insn_end(&insn) + (addr_t)packed->distance;
	return insn;
}

/* How many bytes lie from its first to its last. */
static inline size_t block_span(const struct block *block)
{
	const struct block_insn *last = &block->insns[block->count - 1];

	return (size_t)last->offset + last->size;
}

/* Never zero. */
uint32_t block_digest(const struct block *block, const uint8_t *code);

/* Whether the two take control the same way, which is all that a trace records. */
bool insn_same_flow(const struct insn *a, const struct insn *b);

/* Whether the table has grown enough since the last collection to want another. */
bool block_table_is_crowded(const struct block_table *table);

/* Frees the blocks that are neither in use nor marked, and clears the marks. */
void block_table_sweep(struct block_table *table);
void block_table_free(struct block_table *table);
