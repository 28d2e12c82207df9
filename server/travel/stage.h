/* The code cache that all replays share, and running one thread of a replay in it. */
#pragma once

#include "server/translate/cache.h"
#include "server/travel/search.h"

/* Starts zeroed. */
struct stage {
	const struct timeline *timeline; /* NULL until it is open */
	struct travel_mode mode;
	struct cache cache;
	uint8_t *view;
	struct jit_area *area;
	struct range area_range;
	bool logs_blocks;     /* as of the next stage_refresh() */
	bool has_edited_code; /* a client has written to the code of a replay */
	uint64_t code_clock;  /* a moment for whose code the cache is right */

	/* The translator reads a replay through these. Breakpoints are among the watches. */
	struct space space;
	struct tracee tracee;
	ARRAY(struct watch) watchpoints;

	uint64_t limit; /* of the run under way; its counter is relative to this */
	struct {
		const struct interval *interval;
		size_t start, end; /* the part of its inputs that is in the area */
	} window;
};

/* Why a run ended, if it did not fail. */
enum stage_end {
	RUN_PAUSED,   /* at the limit, at a hit, or for the stub to translate more */
	RUN_AT_CALL,  /* that has no input, or one that the stub must replay */
	RUN_AT_INPUT, /* another instruction that needs one */
	RUN_AT_FAULT,
};

/* The part of that range which a replay can write to. */
struct range stage_area_in(struct range range);

/* `range` is where the replays have the memory that `view` shows. */
int stage_open(struct stage *stage, const struct timeline *timeline, uint8_t *view,
	       struct range range);
void stage_close(struct stage *stage);

/* After the recording has gone on. */
void stage_refresh(struct stage *stage);

void stage_note_write(struct stage *stage, struct range range);

/* Has runs of the replay pause at what a search looks for, or at nothing if that is NULL. */
int stage_set_search(struct stage *stage, struct replay *replay, const struct search *search);

/* The instruction at `pc`, for a branch history. NULL if it cannot be decoded. */
const struct block *stage_block_for_step(struct stage *stage, struct replay *replay, addr_t pc);

/* The input that the replay takes next, or NULL. */
const struct input *replay_next_input(const struct replay *replay);

/*
 * Runs the replay's thread, not past the moment `limit`. A spoiled replay gets no inputs. Returns
 * an enum stage_end; `*signal` is that of a fault.
 */
int stage_run(struct stage *stage, struct replay *replay, uint64_t limit, struct search *search,
	      int *signal);

/* The same for one instruction, in place. */
int stage_step(struct stage *stage, struct replay *replay, struct search *search, int *signal);
