#include "server/travel/position.h"

static addr_t pc_in_block(const struct block *block, const struct jit_mark *mark)
{
	struct insn insn = block_insn(block, MIN(mark->index, block->count - 1U));

	if (mark->phase == PHASE_BRANCHED)
		return insn.target;
	return mark->index < block->count ? insn.address : insn_end(&insn);
}

static addr_t last_pc_in_block(const struct block *block, const struct jit_mark *mark)
{
	unsigned count = mark->phase == PHASE_BEFORE	 ? mark->index
			 : mark->phase == PHASE_BRANCHED ? mark->index + 1U
							 : block->count;

	return count > 0 && count <= block->count ? block_insn(block, count - 1).address : 0;
}

bool position_settle(const struct cache *cache, const uint8_t *view, struct jit_area *area,
		     struct general *general, struct position *position)
{
	const struct cache_position *in_cache = &position->in_cache;
	addr_t *pc = travel_pc(general);
	struct jit_stop stop;

	*position = (struct position){ .was_in_routine =
					       travel_leave_routine(cache->jit, general, area),
				       .question = jit_area_mailbox(area)->question };
	if (!cache_locate(cache, *pc, &position->in_cache))
		return false;
	position->may_be_half_done = in_cache->block && !position->was_in_routine &&
				     travel_repeats(view + (*pc - cache->base), INSN_MAX_SIZE);
	if (in_cache->block)
		position->last_pc = last_pc_in_block(in_cache->block, in_cache->mark);
	stop = jit_leave(cache->jit, general, area, in_cache->mark);
	position->phase = stop.phase;
	position->counter = stop.cursor + (uint64_t)travel_uncounted(in_cache->mark, stop.phase);
	if (stop.phase == PHASE_ENTERING)
		*pc = in_cache->start;
	else if (stop.phase <= PHASE_BRANCHED && in_cache->block)
		*pc = pc_in_block(in_cache->block, in_cache->mark);
	else
		*pc = stop.pc;
	return true;
}
