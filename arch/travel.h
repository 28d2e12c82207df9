/*
 * What time travel needs from a CPU: translated code that counts instructions and logs or replays
 * the program's inputs, and the effects of the instructions that the stub runs in place.
 * doc/time-travel.md describes the scheme.
 */
#pragma once

#include "arch/jit.h"

enum {
	TRAVEL_GENERAL_WORDS = 27,
	TRAVEL_REGSET_EXTENDED = 1,   /* all the registers that are not in REGSET_GENERAL */
	TRAVEL_RING_WORDS = 1 << 19,  /* of a jit area whose ring holds a struct travel_area */
	TRAVEL_TAIL_SIZE = 32 << 10,  /* of the routines and tables that follow a cache */
	TRAVEL_FILTER_SIZE = 1 << 16, /* see travel_filter_add() */
	TRAVEL_LOG_SIZE = 1 << 20,
	TRAVEL_MAX_VOLATILE = 255,
	TRAVEL_BLOCK_LOG = 1 << 16, /* entries */
	STEP_MAX_ACCESSES = 4,
};

/* REGSET_GENERAL, as a value. */
struct general {
	uint64_t words[TRAVEL_GENERAL_WORDS];
};

/* A word that a recorded thread and the stub both change, by compare-and-swap. */
enum turn_state {
	TURN_RUNNING,
	TURN_IN_CALL, /* the stub may take the turn away without stopping the thread */
	TURN_LOST,    /* the thread must stop before its next instruction or system call */
};

/* One input in a log. Any bytes of its own follow it. */
struct input {
	uint64_t clock; /* of the instruction that took it */
	uint32_t size;	/* of the whole, a multiple of eight; plus INPUT_REMAPS */
	uint32_t check;
};

enum {
	INPUT_REMAPS = 1 /* of a system call that changes mappings, which the stub must replay */
};

static inline size_t input_size(const struct input *input)
{
	return input->size & ~(uint32_t)INPUT_REMAPS;
}

struct call_input {
	struct input input;
	int64_t result;
	uint64_t flags;
};

/* What a fragment logs as it starts, in a replay that `logs_blocks`. */
struct block_start {
	uint32_t id, counter;
};

/* One thread's memory. The program can write to it, so nothing in it is trusted. */
struct travel_area {
	uint8_t stack[32760];
	uint64_t flags, registers[16]; /* the program's, while a routine runs */
	addr_t stack_top, resume, address, thread_pointer;
	uint64_t result, result_flags;
	addr_t second_argument; /* of the system call, which may have been pointed at `scratch` */
	uint64_t clock_base;	/* what the counter in the registers is relative to */
	uint64_t cursor;	/* in `log` */
	struct range rseq;	/* volatile for this thread alone */
	uint32_t turn;		/* enum turn_state */
	bool is_threaded;	/* another thread may run while this one is in a system call */
	bool is_contended;	/* one is waiting to, so a call that may block wakes the stub */
	bool steps_calls;	/* the stub must see every system call */
	uint32_t block_count;	/* in `blocks`, which wraps */
	_Alignas(64) uint8_t value[64];
	_Alignas(4096) uint8_t extended[4096]; /* saved before such a call, if it `is_threaded` */
	uint8_t filter[TRAVEL_FILTER_SIZE];
	union {
		uint8_t scratch[TRAVEL_LOG_SIZE / 2];
		struct block_start blocks[TRAVEL_BLOCK_LOG];
	};
	uint8_t log[TRAVEL_LOG_SIZE];
};

/* How a cache translates. A cache must be emptied when its mode changes. */
struct travel_mode {
	bool is_replay;
	bool logs_blocks;      /* only a replay can */
	bool is_portable;      /* the recording is to replay on other CPUs */
	unsigned cpu_level;    /* as for travel_hide_features(), or zero */
	bool checks_all_loads; /* and not only those of the vDSO and of the rseq area */
	struct range vdso;
};

static inline struct travel_area *travel_area_of(struct jit_area *area)
{
	return (struct travel_area *)jit_area_ring(area);
}

/* Makes a new cache one for time travel. `tail` is the offset of TRAVEL_TAIL_SIZE spare bytes. */
void travel_install(struct jit *jit, uint32_t tail, const struct travel_mode *mode);

/* Lets the recorder's routine make the calls that it can log, unless `is_caught` says no. */
void travel_set_calls(struct jit *jit, const struct arch *arch,
		      bool (*is_caught)(const void *context, long number), const void *context);

/* The memory that can change without the program's doing, so that loads from it are logged. */
void travel_set_volatile(struct jit *jit, const struct range *ranges, size_t count);

/* An area's filter must cover every volatile range. It may cover more, at a cost in speed. */
void travel_filter_add(uint8_t filter[TRAVEL_FILTER_SIZE], struct range range);

/* Has a thread run from `offset`. A replay traps when `counter`, which rises, would pass zero. */
void travel_enter(const struct jit *jit, struct general *general, struct jit_area *area,
		  addr_t area_address, uint64_t counter, uint32_t offset);

/*
 * Moves a thread that has stopped in one of the routines to a place that has a mark: back to before
 * its instruction, or to the end of its system call. False if it was in none.
 */
bool travel_leave_routine(const struct jit *jit, struct general *general, struct jit_area *area);

/*
 * For a thread that is about to make calls for the stub with all signals blocked. Returns a system
 * call instruction from which it finds its way back to these registers and `blocked` by itself.
 */
addr_t travel_prepare_rescue(const struct jit *jit, struct general *general, struct jit_area *area,
			     addr_t area_address, uint64_t blocked);

/* How many instructions have run at `mark` that the counter does not include. May be negative. */
int travel_uncounted(const struct jit_mark *mark, unsigned phase);

/* The id of the block that made the thread's last indirect branch. */
uint32_t travel_last_block(struct jit_area *area);

/*
 * For a thread that is in a system call through the routine, or has just left it: changes `general`
 * to the registers from before the call, and returns the counter as of then.
 */
uint64_t travel_before_call(struct jit_area *area, struct general *general);

/* Whether the output of that call has gone to the area's scratch. */
bool travel_is_redirected(struct jit_area *area);

/* Whether the trap at this offset is the one by which a replay's fragment stops for its limit. */
bool travel_is_limit_trap(const struct jit *jit, uint32_t offset);
void travel_leave_limit_trap(struct general *general);

/* Whether these bytes begin an instruction that repeats, and so can be stopped half done. */
bool travel_repeats(const uint8_t *code, size_t size);

/* How many repetitions such an instruction has left. */
uint64_t *travel_repeat_count(struct general *general);

/* For an instruction that copies memory upwards: what it has yet to read, and where that goes. */
bool travel_pending_copy(const uint8_t *code, const struct general *general, struct range *from,
			 addr_t *to);
void travel_advance_copy(struct general *general, uint64_t size);

struct step_effects {
	bool is_unpredictable; /* running it again may give another result */
	bool is_feature_query;
	bool repeats;
	bool has_other_accesses; /* than those that are listed */
	unsigned count;
	struct {
		struct range range;
		bool is_read, is_written;
	} accesses[STEP_MAX_ACCESSES];
};

/* What one step of an instruction can do. False if that is not known. */
bool travel_study_step(const uint8_t *code, size_t size, const struct general *general,
		       struct step_effects *effects);

/*
 * A feature query has changed `before` to `after`. Takes out of its answer all that the x86-64
 * microarchitecture level, from 1 to 4, does not promise.
 */
void travel_hide_features(unsigned level, const struct general *before, struct general *after);

/* Appends the mnemonic of the instruction and the extension that it is part of, if it decodes. */
void travel_name_instruction(const uint8_t *code, size_t size, struct buffer *out);

/* Appends TRAVEL_REGSET_EXTENDED in a form that is the same for every CPU. */
void travel_pack_extended(const struct arch *arch, const uint8_t *set, struct buffer *out);

/* Fills a zeroed set, but for the registers that this CPU lacks. False if the form is wrong. */
bool travel_unpack_extended(const struct arch *arch, const uint8_t *packed, size_t size,
			    uint8_t *set);

/* Whether a thread has run, or been changed, between two readings of its registers. */
bool travel_general_differs(const struct general *one, const struct general *other);

/* A digest of the registers that a replay must reproduce. A call is free to change some. */
uint64_t travel_digest(const struct general *general, bool is_at_call);

addr_t *travel_pc(struct general *general);
addr_t *travel_sp(struct general *general);
addr_t travel_thread_pointer(const struct general *general);

/* Gives a thread that is at a system call the registers that follow it. */
void travel_finish_call(struct general *general, int64_t result);
void travel_finish_logged_call(struct general *general, const struct call_input *input);

void travel_set_call_result(struct general *general, int64_t result);

/* The frame that the kernel has just built for a signal handler. Empty if it cannot be read. */
struct range travel_signal_frame(const struct general *general,
				 size_t (*read)(void *context, addr_t address, void *data,
						size_t size),
				 void *context);
