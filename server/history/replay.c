#include "server/history/replay.h"

#include "base/macros.h"

enum {
	WINDOW_STEP = 4096,
	LONGEST_BLOCK = 1024,
	WINDOWS = 256,
};

/* A copy of the code from a multiple of WINDOW_STEP, which saves a read for each block. */
struct window {
	addr_t start;
	size_t size;
	uint8_t bytes[WINDOW_STEP + LONGEST_BLOCK];
};

struct replay {
	const struct journal *journal;
	struct space *space;
	struct flow_sink *sink;
	struct window *windows[WINDOWS];

	bool is_tracing; /* the sink has begun, and `pc` holds */
	addr_t pc;
	const struct block *open;
	bool met_changed_code;
	uint64_t instructions;
};

static const uint8_t *code_of(struct replay *replay, const struct block *block)
{
	struct window **slot = &replay->windows[block->start / WINDOW_STEP % WINDOWS];
	size_t offset = block->start % WINDOW_STEP;
	bool is_new = !*slot;
	struct window *window = is_new ? malloc(sizeof(*window)) : *slot;

	if (!window)
		return NULL;
	if (is_new || window->start != block->start - offset) {
		window->start = block->start - offset;
		window->size = space_read_some(replay->space, window->start, window->bytes,
					       sizeof(window->bytes));
	}
	*slot = window;
	return offset + block_span(block) <= window->size ? window->bytes + offset : NULL;
}

static void free_windows(struct replay *replay)
{
	for (size_t i = 0; i < WINDOWS; i++)
		free(replay->windows[i]);
}

static uint8_t count_matching(struct replay *replay, const struct block *block)
{
	const uint8_t *code = code_of(replay, block);
	uint8_t count = 0;

	if (code && block_digest(block, code) == block->digest)
		return block->count;
	for (; code && count < block->count; count++) {
		struct insn then = block_insn(block, count), now;

		if (!replay->space->arch->decode(code + block->insns[count].offset, then.size,
						 then.address, &now) ||
		    !insn_same_flow(&then, &now))
			break;
	}
	return count;
}

static void begin(struct replay *replay)
{
	if (!replay->is_tracing)
		replay->sink->begin(replay->sink, replay->pc);
	replay->is_tracing = true;
}

static void lose(struct replay *replay)
{
	if (replay->is_tracing)
		replay->sink->lose(replay->sink, replay->pc);
	replay->is_tracing = false;
	replay->open = NULL;
}

static void give_instructions(struct replay *replay, unsigned count, addr_t next)
{
	const struct block *block = replay->open;

	begin(replay);
	for (unsigned i = 0; i < count; i++) {
		if (block->insns[i].kind != INSN_PLAIN || i + 1 == count) {
			struct insn insn = block_insn(block, i);

			replay->sink->ran(
				replay->sink, &insn,
				i + 1 == count ? next : block->start + block->insns[i + 1].offset);
		}
	}
	replay->instructions += count;
}

/* The open block's first `count` instructions ran, and the last of them led to `next`. */
static void run_open_block(struct replay *replay, unsigned count, addr_t next)
{
	if (count <= replay->open->matching) {
		give_instructions(replay, count, next);
	} else {
		replay->met_changed_code = true;
		lose(replay);
	}
	replay->open = NULL;
	replay->pc = next;
}

/* How many of the block's instructions it takes to reach `pc` by a direct way out; or zero. */
static unsigned count_to_direct_exit(const struct block *block, addr_t pc)
{
	struct insn last = block_insn(block, block->count - 1U);

	for (unsigned i = 0; i + 1 < block->count; i++)
		if (block->insns[i].kind == INSN_CONDITIONAL && block_insn(block, i).target == pc)
			return i + 1;
	if ((insn_has_target(&last) && last.target == pc) ||
	    (last.kind <= INSN_CONDITIONAL && insn_end(&last) == pc))
		return block->count;
	return 0;
}

static void arrive(struct replay *replay, addr_t pc, enum block_entry entry)
{
	const struct block *open = replay->open;

	if (open) {
		unsigned count = entry == ENTERED_INDIRECTLY ? 0 : count_to_direct_exit(open, pc);

		if (count == 0 && entry != ENTERED_DIRECTLY &&
		    open->insns[open->count - 1].kind >= INSN_INDIRECT_JUMP)
			count = open->count;
		if (count > 0)
			run_open_block(replay, count, pc);
	}
	if (replay->open || replay->pc != pc)
		lose(replay);
	replay->pc = pc;
}

static void take_block(struct replay *replay, uint32_t id)
{
	struct block_table *table = replay->journal->table;
	struct block *block = block_find(table, id);

	if (!block) {
		lose(replay);
		return;
	}
	arrive(replay, block->start, block->entry);
	if (block->checked_in != table->replays) {
		block->checked_in = table->replays;
		block->matching = count_matching(replay, block);
	}
	replay->open = block;
}

static void take_exit(struct replay *replay, uint32_t how)
{
	const struct block *block = replay->open;
	unsigned index = how & EXIT_INDEX;
	struct insn insn;

	if (!block)
		return;
	if (index == EXIT_AT_LAST)
		index = block->count - 1U;
	insn = block_insn(block, MIN(index, block->count - 1U));
	if (index < block->count && (how & EXIT_BEFORE))
		run_open_block(replay, index, insn.address);
	else if (index < block->count && insn_has_target(&insn))
		run_open_block(replay, index + 1, insn.target);
	else if (index < block->count && insn.kind == INSN_PLAIN)
		run_open_block(replay, index + 1, insn_end(&insn));
	else if (index == block->count && insn.kind <= INSN_CONDITIONAL)
		run_open_block(replay, index, insn_end(&insn));
	else
		lose(replay);
}

static void take_note(struct replay *replay, uint64_t position)
{
	uint32_t head = journal_word_at(replay->journal, position) & WORD_REST;
	addr_t address = head & ((1 << NOTE_KIND_SHIFT) - 1);
	uint32_t kind = head >> NOTE_KIND_SHIFT;

	for (unsigned i = 1; i < NOTE_WORDS; i++)
		address = address << WORD_TAG_SHIFT |
			  (journal_word_at(replay->journal, position + i) & WORD_REST);
	if (kind <= NOTE_ARRIVED) {
		arrive(replay, address, (enum block_entry)kind);
		return;
	}
	if (kind != NOTE_DIVERTED || replay->open)
		lose(replay);
	else if (replay->is_tracing)
		replay->sink->divert(replay->sink, replay->pc, address);
	replay->pc = address;
}

static void take_stretch(struct replay *replay, uint64_t first, uint64_t past)
{
	const struct journal *journal = replay->journal;

	for (uint64_t at = first; at < past; at++) {
		uint32_t word = journal_word_at(journal, at);

		if (word >> WORD_TAG_SHIFT == WORD_BLOCK)
			take_block(replay, word);
		else if (word >> WORD_TAG_SHIFT == WORD_EXIT)
			take_exit(replay, word & WORD_REST);
		else if (word >> WORD_TAG_SHIFT == WORD_NOTE && at + NOTE_WORDS <= journal->end)
			take_note(replay, at);
	}
}

static void take_words(struct replay *replay, uint64_t first, uint64_t past)
{
	while (first < past) {
		uint64_t next = MIN((first | (JOURNAL_STRETCH - 1)) + 1, past);

		take_stretch(replay, first, next);
		journal_pass(replay->journal, next);
		first = next;
	}
}

bool replay_journal(const struct journal *journal, struct bookmark from, struct space *space,
		    struct flow_sink *sink)
{
	struct replay replay = { .journal = journal, .space = space, .sink = sink, .pc = from.pc };

	journal->table->replays++;
	if (from.pc)
		begin(&replay);
	if (from.position < journal_oldest(journal))
		lose(&replay);
	take_words(&replay, MAX(from.position, journal_oldest(journal)), journal->end);
	arrive(&replay, journal->pc, ENTERED_ANYHOW);
	begin(&replay);
	sink->end(sink, journal->pc);
	free_windows(&replay);
	return replay.met_changed_code;
}

static void ignore_place(struct flow_sink *sink UNUSED, addr_t pc UNUSED)
{
}

static void ignore_insn(struct flow_sink *sink UNUSED, const struct insn *insn UNUSED,
			addr_t next UNUSED)
{
}

static void ignore_diversion(struct flow_sink *sink UNUSED, addr_t from UNUSED, addr_t to UNUSED)
{
}

void replay_find_ages(const struct journal *journal, struct space *space, mark_list *marks)
{
	struct flow_sink sink = { .begin = ignore_place,
				  .ran = ignore_insn,
				  .divert = ignore_diversion,
				  .lose = ignore_place };
	struct replay replay = { .journal = journal, .space = space, .sink = &sink };
	uint64_t at = journal_oldest(journal);

	journal->table->replays++;
	array_for_each(mark, marks) {
		mark->age = MARK_AGE_UNKNOWN;
		if (mark->position < at || mark->position > journal->end)
			continue;
		take_words(&replay, at, mark->position);
		at = mark->position;
		mark->age = replay.instructions;
	}
	take_words(&replay, at, journal->end);
	free_windows(&replay);
	array_for_each(mark, marks)
		if (mark->age != MARK_AGE_UNKNOWN)
			mark->age = replay.instructions - mark->age;
}
