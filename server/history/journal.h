/*
 * One thread's history, as a ring of 32-bit words. Translated code adds a word for each block that
 * it enters; the stub adds those of single steps, and notes of all else. It decodes from any word.
 *
 * The words may be in memory that the program can write, so no reader trusts them.
 */
#pragma once

#include "arch/jit_shared.h"
#include "arch/timestamp.h"
#include "server/history/block.h"

/* The top two bits of a word. */
enum word_tag {
	WORD_BLOCK, /* the rest is its id */
	WORD_EXIT,  /* how the open block ended, or a mark, or half of a timestamp */
	WORD_NOTE,  /* a note's kind and the top bits of its address */
	WORD_MORE,  /* 30 more bits of that address; a note has two */
};

enum {
	WORD_TAG_SHIFT = 30,
	WORD_REST = (1 << WORD_TAG_SHIFT) - 1,

	/* An exit word holds an instruction's index, or the block's count if it ran off its end. */
	EXIT_INDEX = 0xff,
	EXIT_AT_LAST = EXIT_INDEX,
	EXIT_BEFORE = 0x100, /* the instruction has not run; without this, it left the block */

	NOTE_KIND_SHIFT = 4,
	NOTE_WORDS = 3,

	JOURNAL_STRETCH = 1 << 18, /* journal_release_behind() acts at the multiples of this */
};

enum note_kind {
	/* The flow has come to the address. The first three follow enum block_entry. */
	NOTE_ARRIVED_DIRECTLY,
	NOTE_ARRIVED_INDIRECTLY,
	NOTE_ARRIVED,
	NOTE_DIVERTED, /* a signal or the debugger moved it to the address */
	NOTE_LOST,     /* something unknown ran, and the flow goes on at the address */
};

struct journal {
	struct block_table *table;
	uint32_t *words;
	size_t capacity, limit; /* powers of two; words of its own grow up to the limit */
	bool owns_words;
	uint32_t spare_words[8]; /* its ring if memory has run out */
	uint64_t start, end;	 /* positions count words for ever, and may skip whole laps */
	uint64_t marks;		 /* the serial number of the newest */

	addr_t pc;    /* where the recorded flow stands, unless lent */
	bool is_open; /* the last word is a block, and nothing says yet where it led */
	bool is_lent;
	bool is_abandoned; /* its history was lost, and nothing has run since */
	uint32_t last_before_loan;

	struct journal *prev, *next;
};

static inline uint32_t journal_word(enum word_tag tag, uint32_t rest)
{
	return (uint32_t)tag << WORD_TAG_SHIFT | rest;
}

static inline uint32_t journal_word_at(const struct journal *journal, uint64_t position)
{
	return journal->words[position & (journal->capacity - 1)];
}

static inline bool word_is_timestamp(uint32_t word)
{
	return (word | (TIMESTAMP_HIGH ^ TIMESTAMP_LOW)) >> TIMESTAMP_LOW_BITS ==
	       TIMESTAMP_LOW >> TIMESTAMP_LOW_BITS;
}

static inline bool word_is_mark(uint32_t word)
{
	return (word & ~MARK_SERIAL_MASK) == MARK_TAG;
}

/* A journal holds a reference to its table. */
int journal_init(struct journal *journal, struct block_table *table, size_t limit, addr_t pc);
void journal_free(struct journal *journal);

/* Forgets the history, and goes on from `pc` with the blocks of `table`. */
void journal_restart(struct journal *journal, struct block_table *table, addr_t pc);

/* Moves the newest history into a ring that is shared with translated code. */
void journal_move_in(struct journal *journal, uint32_t *words, size_t capacity);

/* Moves it back into memory of its own. The history is lost if memory has run out. */
void journal_move_out(struct journal *journal);

/*
 * Makes `copy` equal to a closed journal. It is zeroed, or an earlier copy of the same journal, to
 * which only the new words are added. False if memory ran out.
 */
bool journal_copy(struct journal *copy, const struct journal *journal);

/* A reader has come to `position`: a shared ring's pages behind it need not stay in the stub. */
void journal_release_behind(const struct journal *journal, uint64_t position);

/* The position of the oldest word that is still there. */
uint64_t journal_oldest(const struct journal *journal);

static inline uint64_t journal_length(const struct journal *journal)
{
	return journal->end - journal_oldest(journal);
}

/* The thread is about to run from `pc`, or its history is about to be read. */
void journal_sync(struct journal *journal, addr_t pc);

/* Settles where the last instruction led, so that a read can end there. */
void journal_close(struct journal *journal);

/* `block` is of one instruction, which led to `next`. If it is NULL, something unknown ran. */
void journal_add_step(struct journal *journal, const struct block *block, addr_t next);

/* The block's first `count` instructions ran, and led to `next`. */
void journal_add_run(struct journal *journal, const struct block *block, unsigned count,
		     addr_t next);

/* Each closes the journal. A mark is a moment that a client can find by the number returned. */
void journal_add_time(struct journal *journal, uint64_t nanoseconds);
uint64_t journal_add_mark(struct journal *journal);

void journal_add_note(struct journal *journal, enum note_kind kind, addr_t address);

/* Ends the open block as `how` says, with the flow at `pc`. */
void journal_add_exit(struct journal *journal, uint32_t how, addr_t pc);

/* Hands the ring to translated code. Returns the index of the next word. */
size_t journal_lend(struct journal *journal);

/* Takes it back, with the index of the next word. The caller then ends the open block. */
void journal_take_back(struct journal *journal, size_t cursor);

/* False if translated code has logged anything. */
bool journal_take_back_if_unused(struct journal *journal);

/* Takes it back from a thread that cannot say how far it got, and forgets the history. */
void journal_abandon(struct journal *journal, addr_t pc);

/* The block that was entered last, if nothing says yet where it led. */
const struct block *journal_open_block(const struct journal *journal);

/* Frees the table's blocks that no journal names. The second does so only if it is crowded. */
void journals_sweep_blocks(struct block_table *table);
void journal_collect_blocks(struct block_table *table);
