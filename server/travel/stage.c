#include "server/travel/stage.h"

#include <errno.h>

#include "server/history/journal.h"
#include "server/process/step.h"
#include "server/ptrace/registers.h"
#include "server/translate/links.h"
#include "server/translate/regions.h"
#include "server/travel/position.h"

enum {
	LONGEST_RUN = 1 << 28, /* in instructions, so that an interrupt is seen soon */
	FRAGMENTS_AHEAD = 32,
	MOST_TRAPS = 64,
};

/* Traps that end a run within one fragment. */
struct traps {
	uint32_t offsets[MOST_TRAPS];
	uint8_t saved[MOST_TRAPS][ARCH_MAX_BREAKPOINT_SIZE];
	size_t count;
};

struct range stage_area_in(struct range range)
{
	return (struct range){ range.end - roundup(jit_area_size(TRAVEL_RING_WORDS), PAGE_BYTES),
			       range.end };
}

int stage_open(struct stage *stage, const struct timeline *timeline, uint8_t *view,
	       struct range range)
{
	uint64_t area_at = stage_area_in(range).start - range.start;
	uint32_t tail = (uint32_t)(area_at - TRAVEL_TAIL_SIZE);
	struct block_table *blocks = block_table_create();
	int status;

	if (!blocks)
		return -ENOMEM;
	*stage = (struct stage){ .view = view,
				 .area = (struct jit_area *)(view + area_at),
				 .area_range = stage_area_in(range) };
	status = cache_init(&stage->cache, blocks, view, range_at(range.start, tail),
			    TRAVEL_RING_WORDS);
	block_table_release(blocks);
	if (status < 0 || !array_push(&stage->cache.source.spaces, &stage->space)) {
		cache_free(&stage->cache);
		return -ENOMEM;
	}
	stage->timeline = timeline;
	stage->mode.is_replay = stage->cache.omits_checks = true;
	stage->tracee.memory = &stage->space.memory;
	travel_install(stage->cache.jit, tail, &stage->mode);
	stage_refresh(stage);
	return 0;
}

void stage_close(struct stage *stage)
{
	if (stage->timeline)
		cache_free(&stage->cache);
	array_free(&stage->space.watches);
	array_free(&stage->watchpoints);
	*stage = (struct stage){ 0 };
}

static void forget_all_code(struct stage *stage)
{
	regions_forget(&stage->cache, range_at(0, UINT64_MAX), true);
	cache_empty(&stage->cache);
	journals_sweep_blocks(stage->cache.blocks);
}

void stage_refresh(struct stage *stage)
{
	const struct timeline *timeline = stage->timeline;
	struct travel_area *area = travel_area_of(stage->area);

	if (stage->code_clock <= timeline_start(timeline) ||
	    stage->mode.logs_blocks != stage->logs_blocks ||
	    stage->mode.checks_all_loads != timeline->mode.checks_all_loads ||
	    stage->cache.source.is_written_unseen != timeline->is_written_unseen)
		forget_all_code(stage);
	stage->mode = timeline->mode;
	stage->mode.is_replay = true;
	stage->mode.logs_blocks = stage->logs_blocks;
	stage->cache.source.is_written_unseen = timeline->is_written_unseen;
	stage->window.interval = NULL;
	memcpy(area->filter, timeline->filter, sizeof(area->filter));
}

static void follow_code_changes(struct stage *stage, uint64_t clock)
{
	const struct timeline *timeline = stage->timeline;
	uint64_t first = MIN(stage->code_clock, clock), last = MAX(stage->code_clock, clock);

	for (size_t i = array_lower_bound(&timeline->code_changes, change, change->clock < first);
	     i < timeline->code_changes.count && timeline->code_changes.items[i].clock <= last;
	     i++) {
		struct range range = timeline->code_changes.items[i].range;

		regions_forget(&stage->cache, range, false);
		origins_forget(&stage->cache.blocks->origins, &stage->space, range);
	}
	stage->code_clock = clock;
}

void stage_note_write(struct stage *stage, struct range range)
{
	stage->has_edited_code |= source_is_watched(&stage->cache.source, range);
}

static int install_watchpoints(struct stage *stage, struct replay *replay)
{
	struct tracee tracee = replica_as_tracee(&replay->replica);
	struct arch_port port = tracee_port(&tracee);

	if (!replay->has_watches && stage->watchpoints.count == 0)
		return 0;
	replay->has_watches = stage->watchpoints.count > 0;
	return tracee.arch->install_watches(tracee.arch, &port, stage->watchpoints.items,
					    stage->watchpoints.count);
}

int stage_set_search(struct stage *stage, struct replay *replay, const struct search *search)
{
	if (stage->has_edited_code)
		forget_all_code(stage);
	stage->has_edited_code &= replay->is_spoiled;
	follow_code_changes(stage, replay->clock);
	stage->space.watches.count = stage->watchpoints.count = 0;
	if (!search)
		return install_watchpoints(stage, replay);
	array_for_each(point, search->points) {
		struct watch trap = { WATCH_EXECUTE, range_at(point->watch.range.start, 1) };

		if (!stop_point_is_breakpoint(point)) {
			if (!array_push(&stage->watchpoints, point->watch))
				return -ENOMEM;
		} else if (!search->has_no_breakpoints) {
			if (!array_push(&stage->space.watches, trap))
				return -ENOMEM;
			links_drop_range(&stage->cache, trap.range);
		}
	}
	return install_watchpoints(stage, replay);
}

static const struct input *input_at(const struct interval *interval, size_t offset)
{
	return offset < interval->inputs.size
		       ? (const struct input *)(interval->inputs.data + offset)
		       : NULL;
}

const struct input *replay_next_input(const struct replay *replay)
{
	return input_at(replay->interval, replay->next_input);
}

/* Returns the moment at which the inputs in the area run out. */
static uint64_t load_inputs(struct stage *stage, const struct replay *replay)
{
	const struct input end = { .clock = UINT64_MAX }, *next;
	const struct interval *interval = replay->is_spoiled ? NULL : replay->interval;
	struct travel_area *area = travel_area_of(stage->area);
	size_t start = replay->next_input, at = start;

	if (!interval || stage->window.interval != interval || start < stage->window.start ||
	    (start >= stage->window.end && input_at(interval, stage->window.end))) {
		while (interval && (next = input_at(interval, at)) &&
		       at + next->size + sizeof(end) - start <= sizeof(area->log))
			at += input_size(next);
		if (at > start)
			memcpy(area->log, input_at(interval, start), at - start);
		memcpy(area->log + (at - start), &end, sizeof(end));
		stage->window.interval = interval;
		stage->window.start = start;
		stage->window.end = at;
	}
	return interval && (next = input_at(interval, stage->window.end)) ? next->clock
									  : UINT64_MAX;
}

static void read_through(struct stage *stage, const struct replay *replay)
{
	stage->tracee.tid = replay->replica.pid;
	stage->space.arch = stage->tracee.arch = replay->replica.arch;
	stage->space.memory = (struct memory){ .fd = replay->replica.memory.fd,
					       .stopped_tid = replay->replica.pid,
					       .running = 1 };
}

const struct block *stage_block_for_step(struct stage *stage, struct replay *replay, addr_t pc)
{
	struct block_table *table = stage->cache.blocks;
	uint8_t code[INSN_MAX_SIZE];
	size_t size = memory_read(&replay->replica.memory, pc, code, sizeof(code));
	struct insn insn;

	if (!replay->replica.arch->decode(code, size, pc, &insn))
		return NULL;
	follow_code_changes(stage, replay->clock);
	read_through(stage, replay);
	return block_for_single(table, &insn, code,
				origin_at(&table->origins, &stage->space, replay->replica.pid, pc));
}

static uint32_t provide(struct stage *stage, const struct replay *replay, addr_t pc,
			enum label_kind kind)
{
	struct cache *cache = &stage->cache;
	uint32_t offset;

	if (cache->is_full)
		forget_all_code(stage);
	read_through(stage, replay);
	if (space_traps_at(&stage->space, pc) && kind == LABEL_DIRECT)
		kind = LABEL_PAST_BREAKPOINT;
	offset = cache_provide(cache, &stage->tracee, pc, kind);
	for (int i = 0; i < FRAGMENTS_AHEAD && cache_work_ahead(cache); i++)
		continue;
	cache->ahead.count = cache->ahead_done = 0;
	return offset;
}

static void remove_traps(struct stage *stage, struct traps *traps, const struct arch *arch)
{
	while (traps->count-- > 0)
		memcpy(stage->view + traps->offsets[traps->count], traps->saved[traps->count],
		       arch->breakpoint_size);
	traps->count = 0;
}

/* The fragment could run past the limit. False if it is there already. */
static bool plant_traps(struct stage *stage, struct traps *traps, const struct arch *arch,
			struct general general)
{
	const struct jit_mark *end = stage->cache.marks.items + stage->cache.marks.count, *mark;
	uint32_t offset = (uint32_t)(*travel_pc(&general) - stage->cache.base);
	struct position position;

	position_settle(&stage->cache, stage->view, stage->area, &general, &position);
	if ((int64_t)position.counter >= 0 || !(mark = position.in_cache.mark))
		return false;
	offset -= mark->offset;
	for (mark++; mark < end && mark->offset > mark[-1].offset; mark++) {
		if (mark->phase != PHASE_BEFORE || mark->index != -position.counter ||
		    traps->count == MOST_TRAPS)
			continue;
		traps->offsets[traps->count] = offset + mark->offset;
		memcpy(traps->saved[traps->count++], stage->view + offset + mark->offset,
		       arch->breakpoint_size);
		memcpy(stage->view + offset + mark->offset, arch->breakpoint,
		       arch->breakpoint_size);
	}
	return true;
}

static const struct watch *find_watch_hit(struct stage *stage, struct replay *replay)
{
	struct tracee tracee = replica_as_tracee(&replay->replica);
	struct arch_port port = tracee_port(&tracee);
	int index = replay->has_watches
			    ? tracee.arch->find_watch_hit(&port, stage->watchpoints.items,
							  stage->watchpoints.count, 0)
			    : -1;

	return index < 0 ? NULL : &stage->watchpoints.items[index];
}

/* Whether the access was made by an instruction that has yet to finish. */
static bool is_unfinished(const struct position *position)
{
	return position->was_in_routine || position->may_be_half_done ||
	       (position->in_cache.block && jit_mark_follows_own_read(position->in_cache.mark));
}

static void note_watch(struct stage *stage, struct replay *replay, struct general general,
		       struct watch watch, struct search *search)
{
	struct position position;
	bool has_run;

	if (!position_settle(&stage->cache, stage->view, stage->area, &general, &position) ||
	    position.phase == PHASE_ENTERING)
		return;
	has_run = !is_unfinished(&position);
	search_note(search,
		    (struct hit){ HIT_WATCH, stage->limit + position.counter - has_run,
				  replay->runner, .watch = watch,
				  .pc = has_run ? position.last_pc : *travel_pc(&general) });
	replay->is_spoiled |= search_is_over(search) && !has_run;
}

/* Returns the signal that ended the run, with `general` as it was at the trap or the fault. */
static int run_to_trap(struct stage *stage, struct replay *replay, struct general *general,
		       struct search *search)
{
	const struct arch *arch = replay->replica.arch;
	struct traps traps = { .count = 0 };
	const struct watch *watch;
	int signal = replica_set_general(&replay->replica, general);

	while (signal >= 0 && (signal = replica_run(&replay->replica, false)) > 0) {
		if (replica_get_general(&replay->replica, general) < 0)
			signal = -ESRCH;
		if (signal != SIGTRAP)
			break;
		if ((watch = find_watch_hit(stage, replay))) {
			note_watch(stage, replay, *general, *watch, search);
			if (search_is_over(search))
				break;
			continue;
		}
		remove_traps(stage, &traps, arch);
		*travel_pc(general) -= arch->breakpoint_pc_offset;
		if (!travel_is_limit_trap(stage->cache.jit,
					  (uint32_t)(*travel_pc(general) - stage->cache.base)))
			break;
		travel_leave_limit_trap(general);
		if (!plant_traps(stage, &traps, arch, *general))
			break;
	}
	remove_traps(stage, &traps, arch);
	return signal;
}

static void answer(struct stage *stage, const struct replay *replay, addr_t pc, uint32_t question)
{
	if (question & ASK_STALE)
		links_drop_range(&stage->cache, range_at(pc, 1));
	if ((question & ASK_INDIRECT) && !space_traps_at(&stage->space, pc))
		provide(stage, replay, pc, LABEL_INDIRECT);
}

/* A replay can write to its area, so its cursor is believed only if an input starts there. */
static bool take_inputs(const struct stage *stage, struct replay *replay, uint64_t cursor)
{
	if (cursor > stage->window.end - stage->window.start)
		return false;
	while (replay->next_input < stage->window.start + cursor)
		replay->next_input += input_size(replay_next_input(replay));
	return replay->next_input == stage->window.start + cursor;
}

/* The counters of two blocks in a row show how much of the first has run. */
static bool tell_blocks(const struct stage *stage, struct follower *follower, uint32_t counter,
			addr_t pc)
{
	const struct travel_area *area = travel_area_of(stage->area);
	size_t count = MIN(area->block_count, TRAVEL_BLOCK_LOG);

	for (const struct block_start *at = area->blocks; count-- > 0; at++) {
		const struct block *block = block_find(stage->cache.blocks, at->id),
				   *next = count ? block_find(stage->cache.blocks, at[1].id) : NULL;
		uint32_t ran = (count ? at[1].counter : counter) - at->counter;

		if (!block || ran > block->count)
			return false;
		if (ran > 0)
			follower->ran(follower, block, ran, next ? next->start : pc);
	}
	return true;
}

int stage_run(struct stage *stage, struct replay *replay, uint64_t limit, struct search *search,
	      int *signal)
{
	struct thread_state *thread = replay_thread(replay, replay->runner);
	struct travel_area *area = travel_area_of(stage->area);
	bool tells_blocks = stage->mode.logs_blocks && search && search->follower;
	struct general general = thread->general;
	struct position position;
	uint32_t offset;

	if (!replay->is_spoiled)
		follow_code_changes(stage, replay->clock);
	if (!jit_can_enter(&general) ||
	    !(offset = provide(stage, replay, *travel_pc(&general), LABEL_DIRECT)))
		return stage_step(stage, replay, search, signal);
	limit = MIN(limit, replay->clock + (tells_blocks ? TRAVEL_BLOCK_LOG / 2 : LONGEST_RUN));
	stage->limit = load_inputs(stage, replay);
	area->clock_base = stage->limit = MIN(stage->limit, limit);
	travel_enter(stage->cache.jit, &general, stage->area, stage->area_range.start,
		     replay->clock - stage->limit, offset);
	area->cursor = replay->next_input - stage->window.start;
	if ((*signal = replay_load(replay, thread)
			       ?: run_to_trap(stage, replay, &general, search)) < 0)
		return *signal;
	if (!position_settle(&stage->cache, stage->view, stage->area, &general, &position) ||
	    -position.counter > stage->limit - replay->clock ||
	    !take_inputs(stage, replay, area->cursor) ||
	    (tells_blocks && !tell_blocks(stage, search->follower, (uint32_t)position.counter,
					  *travel_pc(&general))))
		return -EILSEQ;
	thread->general = general;
	replay->clock = stage->limit + position.counter;
	if (!replay->is_spoiled)
		stage->code_clock = replay->clock;
	if (*signal != SIGTRAP)
		return RUN_AT_FAULT;
	if (position.was_in_routine)
		return position.phase == PHASE_BEFORE_SYSCALL ? RUN_AT_CALL : RUN_AT_INPUT;
	if (position.in_cache.mark->phase == PHASE_ASKING)
		answer(stage, replay, *travel_pc(&general), position.question);
	return RUN_PAUSED;
}

int stage_step(struct stage *stage, struct replay *replay, struct search *search, int *signal)
{
	struct thread_state *thread = replay_thread(replay, replay->runner);
	struct memory *memory = &replay->replica.memory;
	addr_t pc = *travel_pc(&thread->general);
	uint8_t code[INSN_MAX_SIZE];
	const struct watch *watch;
	struct insn insn = { 0 };

	replay->replica.arch->decode(code, memory_read(memory, pc, code, sizeof(code)), pc, &insn);
	replay->replica.arch->cancel_restart(&thread->general);
	*signal = replay_load(replay, thread)
			  ?: replica_set_general(&replay->replica, &thread->general)
				     ?: replica_run(&replay->replica, true);
	if (*signal != SIGTRAP)
		return *signal < 0 ? *signal : RUN_AT_FAULT;
	if ((watch = find_watch_hit(stage, replay)))
		search_note(search, (struct hit){ HIT_WATCH, replay->clock, replay->runner,
						  .watch = *watch, .pc = pc });
	replay->clock++;
	if (replica_get_general(&replay->replica, &thread->general) < 0)
		return -ESRCH;
	if (insn.pushes_flags)
		step_clear_pushed_trap_flag(memory, *travel_sp(&thread->general));
	return RUN_PAUSED;
}
