/* Where the program stands when a thread stops in time travel's translated code. */
#pragma once

#include "arch/travel.h"
#include "server/translate/cache.h"

struct position {
	struct cache_position in_cache;
	uint64_t counter;  /* with the instructions that have run */
	unsigned phase;	   /* as in struct jit_stop */
	uint32_t question; /* if the mark's phase is PHASE_ASKING */
	addr_t last_pc;	   /* of the instruction that ran last, if that is in this fragment */
	bool was_in_routine;
	bool may_be_half_done; /* it is at an instruction that repeats */
};

/* Gives `general` the program's own values. False if its PC is in no translated code. */
bool position_settle(const struct cache *cache, const uint8_t *view, struct jit_area *area,
		     struct general *general, struct position *position);
