#include "server/history/journal.h"

#include <errno.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/macros.h"

static void add_word(struct journal *journal, enum word_tag tag, uint32_t rest)
{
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

int journal_init(struct journal *journal, struct block_table *table, size_t capacity, addr_t pc)
{
	*journal = (struct journal){ .table = table };
	if (journal_move(journal, NULL, capacity) < 0)
		return -ENOMEM;
	DL_APPEND(table->journals, journal);
	journal_add_note(journal, NOTE_ARRIVED, pc);
	return 0;
}

void journal_restart(struct journal *journal, struct block_table *table, addr_t pc)
{
	DL_DELETE(journal->table->journals, journal);
	DL_APPEND(table->journals, journal);
	journal->table = table;
	journal->start = journal->end;
	journal->is_lent = false;
	journal_add_note(journal, NOTE_ARRIVED, pc);
}

void journal_free(struct journal *journal)
{
	DL_DELETE(journal->table->journals, journal);
	if (journal->owns_words)
		free(journal->words);
}

/* Translated code stores a word before it counts it, so the very oldest may be gone already. */
uint64_t journal_oldest(const struct journal *journal)
{
	return journal->end - MIN(journal->end - journal->start, (uint64_t)journal->capacity - 1);
}

/* Words that are not its own are in a shared mapping, which keeps them. */
void journal_pass(const struct journal *journal, uint64_t position)
{
	char *start =
		(char *)&journal->words[(position - JOURNAL_STRETCH) & (journal->capacity - 1)];

	if (position % JOURNAL_STRETCH == 0 && !journal->owns_words &&
	    journal->capacity > JOURNAL_STRETCH)
		madvise(start - (uintptr_t)start % (size_t)getpagesize(),
			JOURNAL_STRETCH * sizeof(uint32_t), MADV_DONTNEED);
}

int journal_move(struct journal *journal, uint32_t *words, size_t capacity)
{
	uint32_t *target = words ? words : calloc(capacity, sizeof(*target));
	uint64_t first = journal->words ? journal_oldest(journal) : journal->end;

	if (!target)
		return -ENOMEM;
	first = journal->end - MIN(journal->end - first, (uint64_t)capacity - 1);
	for (uint64_t position = first; position < journal->end; position++)
		target[position & (capacity - 1)] = journal_word_at(journal, position);
	if (journal->owns_words)
		free(journal->words);
	journal->words = target;
	journal->capacity = capacity;
	journal->owns_words = !words;
	journal->start = first;
	return 0;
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

void journal_add_step(struct journal *journal, const struct insn *insn, addr_t next)
{
	const struct block *block = block_for_single(journal->table, insn);

	if (!block) {
		journal_close(journal);
		journal_add_note(journal, NOTE_LOST, next);
		return;
	}
	add_word(journal, WORD_BLOCK, block->id);
	journal->pc = next;
	journal_collect_blocks(journal->table);
}

void journal_add_exit(struct journal *journal, uint32_t how, addr_t pc)
{
	add_word(journal, WORD_EXIT, how);
	journal->pc = pc;
}

/* Translated code never writes a note, so the last word of this one shows whether it has lapped. */
size_t journal_lend(struct journal *journal)
{
	if (journal->is_open ||
	    journal_word_at(journal, journal->end - 1) >> WORD_TAG_SHIFT != WORD_MORE)
		journal_add_note(journal, NOTE_ARRIVED, journal->pc);
	journal->loan_mark = journal_word_at(journal, journal->end - 1);
	journal->is_lent = true;
	return journal->end & (journal->capacity - 1);
}

void journal_take_back(struct journal *journal, size_t cursor)
{
	size_t mask = journal->capacity - 1, added = (cursor - journal->end) & mask;
	bool has_lapped = journal_word_at(journal, journal->end - 1) != journal->loan_mark;

	journal->end += added + (has_lapped ? journal->capacity : 0);
	journal->is_lent = false;
	journal->is_open =
		journal_word_at(journal, journal->end - 1) >> WORD_TAG_SHIFT == WORD_BLOCK;
}

void journal_abandon(struct journal *journal, addr_t pc)
{
	journal->end += journal->capacity;
	journal_restart(journal, journal->table, pc);
}

const struct block *journal_open_block(const struct journal *journal)
{
	return journal->is_open
		       ? block_find(journal->table, journal_word_at(journal, journal->end - 1))
		       : NULL;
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

void journal_collect_blocks(struct block_table *table)
{
	struct journal *journal;

	if (!block_table_is_crowded(table))
		return;
	DL_FOREACH(table->journals, journal)
		if (journal->is_lent)
			return;
	DL_FOREACH(table->journals, journal)
		mark_blocks(journal);
	block_table_sweep(table);
}
