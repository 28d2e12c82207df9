#include "server/history/journal.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

enum {
	FIRST_CAPACITY = 256,
	UNCOUNTED_WORDS = 2, /* translated code stores them before it moves the cursor */
};

static size_t capacity_for(uint64_t words, size_t limit)
{
	size_t capacity = FIRST_CAPACITY;

	while (capacity < words + UNCOUNTED_WORDS && capacity < limit)
		capacity *= 2;
	return capacity;
}

/* Copies the words from `first` on, or as many of the newest as `to` can hold. */
static uint64_t copy_words(uint32_t *to, size_t capacity, const struct journal *from,
			   uint64_t first)
{
	first = from->end - MIN(from->end - first, (uint64_t)capacity - UNCOUNTED_WORDS);
	for (uint64_t at = first; at < from->end;) {
		size_t unit = MIN(MIN(capacity, from->capacity), (size_t)JOURNAL_STRETCH);
		size_t count = MIN(unit - at % unit, from->end - at);

		memcpy(to + at % capacity, from->words + at % from->capacity, count * sizeof(*to));
		journal_release_behind(from, at += count);
	}
	return first;
}

static void move_to(struct journal *journal, uint32_t *words, size_t capacity, bool owns)
{
	if (journal->words)
		journal->start = copy_words(words, capacity, journal, journal_oldest(journal));
	if (journal->owns_words)
		free(journal->words);
	journal->words = words;
	journal->capacity = capacity;
	journal->owns_words = owns;
}

static bool reallocate(struct journal *journal, size_t capacity)
{
	uint32_t *words = malloc(capacity * sizeof(*words));

	if (words)
		move_to(journal, words, capacity, true);
	return words != NULL;
}

static void add_word(struct journal *journal, enum word_tag tag, uint32_t rest)
{
	if (journal->owns_words && journal->capacity < journal->limit &&
	    journal->end - journal->start + UNCOUNTED_WORDS == journal->capacity)
		reallocate(journal, 2 * journal->capacity);
	journal->words[journal->end++ & (journal->capacity - 1)] = journal_word(tag, rest);
	journal->is_open = tag == WORD_BLOCK;
}

void journal_add_note(struct journal *journal, enum note_kind kind, addr_t address)
{
	add_word(journal, WORD_NOTE,
		 (uint32_t)kind << NOTE_KIND_SHIFT | (uint32_t)(address >> 2 * WORD_TAG_SHIFT));
	add_word(journal, WORD_MORE, (address >> WORD_TAG_SHIFT) & WORD_REST);
	add_word(journal, WORD_MORE, address & WORD_REST);
	journal->pc = address;
}

static void join_table(struct journal *journal, struct block_table *table)
{
	journal->table = block_table_retain(table);
	DL_APPEND(table->journals, journal);
}

int journal_init(struct journal *journal, struct block_table *table, size_t limit, addr_t pc)
{
	*journal = (struct journal){ .limit = limit };
	if (!reallocate(journal, FIRST_CAPACITY))
		return -ENOMEM;
	join_table(journal, table);
	journal_add_note(journal, NOTE_ARRIVED, pc);
	return 0;
}

void journal_restart(struct journal *journal, struct block_table *table, addr_t pc)
{
	struct block_table *old = journal->table;

	DL_DELETE(old->journals, journal);
	join_table(journal, table);
	if (!old->journals)
		origins_let_go(&old->origins);
	block_table_release(old);
	journal->start = journal->end;
	journal->is_lent = journal->is_abandoned = false;
	journal_add_note(journal, NOTE_ARRIVED, pc);
}

void journal_free(struct journal *journal)
{
	DL_DELETE(journal->table->journals, journal);
	if (!journal->table->journals)
		origins_let_go(&journal->table->origins);
	block_table_release(journal->table);
	if (journal->owns_words)
		free(journal->words);
}

uint64_t journal_oldest(const struct journal *journal)
{
	return journal->end -
	       MIN(journal->end - journal->start, (uint64_t)journal->capacity - UNCOUNTED_WORDS);
}

void journal_release_behind(const struct journal *journal, uint64_t position)
{
	char *start =
		(char *)&journal->words[(position - JOURNAL_STRETCH) & (journal->capacity - 1)];

	if (position % JOURNAL_STRETCH == 0 && !journal->owns_words &&
	    journal->capacity > JOURNAL_STRETCH)
		madvise(start - (uintptr_t)start % (size_t)getpagesize(),
			JOURNAL_STRETCH * sizeof(uint32_t), MADV_DONTNEED);
}

void journal_move_in(struct journal *journal, uint32_t *words, size_t capacity)
{
	move_to(journal, words, capacity, false);
}

void journal_move_out(struct journal *journal)
{
	if (reallocate(journal, capacity_for(journal_length(journal), journal->limit)))
		return;
	journal->start = journal->end;
	move_to(journal, journal->spare_words, COUNT_OF(journal->spare_words), false);
	journal_add_note(journal, NOTE_LOST, journal->pc);
}

bool journal_copy(struct journal *copy, const struct journal *journal)
{
	size_t capacity = capacity_for(journal_length(journal), journal->capacity);
	uint64_t oldest = journal_oldest(journal);

	if (capacity > copy->capacity && !reallocate(copy, capacity))
		return false;
	if (!copy->table)
		join_table(copy, journal->table);
	copy_words(copy->words, copy->capacity, journal, MAX(oldest, copy->end));
	copy->start = oldest;
	copy->end = journal->end;
	copy->marks = journal->marks;
	copy->pc = journal->pc;
	copy->is_abandoned = journal->is_abandoned;
	return true;
}

void journal_close(struct journal *journal)
{
	if (journal->is_open)
		journal_add_note(journal, NOTE_ARRIVED, journal->pc);
}

void journal_sync(struct journal *journal, addr_t pc)
{
	if (pc == journal->pc)
		return;
	journal_close(journal);
	journal_add_note(journal, NOTE_DIVERTED, pc);
}

void journal_add_step(struct journal *journal, const struct block *block, addr_t next)
{
	journal->is_abandoned = false;
	if (!block) {
		journal_close(journal);
		journal_add_note(journal, NOTE_LOST, next);
		return;
	}
	add_word(journal, WORD_BLOCK, block->id);
	journal->pc = next;
	journal_collect_blocks(journal->table);
}

void journal_add_run(struct journal *journal, const struct block *block, unsigned count,
		     addr_t next)
{
	struct insn last = block_insn(block, count - 1);

	add_word(journal, WORD_BLOCK, block->id);
	if (count < block->count && next == block_insn(block, count).address)
		journal_add_exit(journal, EXIT_BEFORE | count, next);
	else if (insn_has_target(&last) && next == block_exit_of(block, count - 1))
		journal_add_exit(journal, count - 1, next);
	else if (last.kind <= INSN_CONDITIONAL)
		journal_add_exit(journal, block->count, next);
	else
		journal_add_note(journal, NOTE_ARRIVED_INDIRECTLY, next);
}

void journal_add_time(struct journal *journal, uint64_t nanoseconds)
{
	uint64_t time = nanoseconds >> TIMESTAMP_DROPPED_BITS;

	journal_close(journal);
	add_word(journal, WORD_EXIT,
		 TIMESTAMP_HIGH | (time >> TIMESTAMP_LOW_BITS) % (1 << TIMESTAMP_HIGH_BITS));
	add_word(journal, WORD_EXIT, TIMESTAMP_LOW | time % (1 << TIMESTAMP_LOW_BITS));
}

uint64_t journal_add_mark(struct journal *journal)
{
	journal_close(journal);
	add_word(journal, WORD_EXIT,
		 (MARK_TAG | (++journal->marks & MARK_SERIAL_MASK)) & WORD_REST);
	return journal->marks;
}

void journal_add_exit(struct journal *journal, uint32_t how, addr_t pc)
{
	add_word(journal, WORD_EXIT, how);
	journal->pc = pc;
}

/* Translated code never writes a note, so if this note is gone later, the ring has gone round. */
size_t journal_lend(struct journal *journal)
{
	if (journal->is_open ||
	    journal_word_at(journal, journal->end - 1) >> WORD_TAG_SHIFT != WORD_MORE)
		journal_add_note(journal, NOTE_ARRIVED, journal->pc);
	journal->last_before_loan = journal_word_at(journal, journal->end - 1);
	journal->words[journal->end & (journal->capacity - 1)] = journal_word(WORD_MORE, 0);
	journal->is_lent = true;
	journal->is_abandoned = false;
	return journal->end & (journal->capacity - 1);
}

/* The newest word but for the timestamps and marks that translated code puts between blocks. */
static uint32_t last_flow_word(const struct journal *journal)
{
	uint64_t at = journal->end - 1;

	while (at > journal_oldest(journal) && (word_is_timestamp(journal_word_at(journal, at)) ||
						word_is_mark(journal_word_at(journal, at))))
		at--;
	return journal_word_at(journal, at);
}

void journal_take_back(struct journal *journal, size_t cursor)
{
	size_t mask = journal->capacity - 1, added = (cursor - journal->end) & mask;
	bool has_lapped = journal_word_at(journal, journal->end - 1) != journal->last_before_loan;

	journal->end += added + (has_lapped ? journal->capacity : 0);
	journal->is_lent = false;
	journal->is_open = last_flow_word(journal) >> WORD_TAG_SHIFT == WORD_BLOCK;
}

bool journal_take_back_if_unused(struct journal *journal)
{
	journal->is_lent = journal_word_at(journal, journal->end) != journal_word(WORD_MORE, 0);
	return !journal->is_lent;
}

void journal_abandon(struct journal *journal, addr_t pc)
{
	journal->end += journal->capacity;
	journal_restart(journal, journal->table, pc);
	journal->is_abandoned = true;
}

const struct block *journal_open_block(const struct journal *journal)
{
	return journal->is_open ? block_find(journal->table, last_flow_word(journal)) : NULL;
}

static void mark_blocks(const struct journal *journal)
{
	for (uint64_t position = journal_oldest(journal); position < journal->end; position++) {
		struct block *block =
			block_find(journal->table, journal_word_at(journal, position));

		if (block)
			block->is_marked = true;
	}
}

void journals_sweep_blocks(struct block_table *table)
{
	struct journal *journal;

	DL_FOREACH(table->journals, journal)
		if (journal->is_lent)
			return;
	DL_FOREACH(table->journals, journal)
		mark_blocks(journal);
	block_table_sweep(table);
}

void journal_collect_blocks(struct block_table *table)
{
	if (block_table_is_crowded(table))
		journals_sweep_blocks(table);
}
