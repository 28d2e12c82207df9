/*
 * Turning a piece of the program into code that also logs where it goes, and telling the program's
 * state from that of a thread stopped in such code. doc/translator.md describes the scheme.
 */
#pragma once

#include "arch/arch.h"
#include "arch/x86/jit/layout.h"

enum {
	JIT_MAX_INSNS = 64,
	JIT_MAX_SPAN = 1024, /* of the program's bytes, from a fragment's first to its last */
	JIT_MAX_CODE = 16384,
	JIT_MAX_MARKS = 16 * JIT_MAX_INSNS,
	JIT_STORE_REACH = 129 * 64, /* the largest scaled 8-bit displacement, and the operand */
	JIT_STUB_SIZE = 24,
	JIT_BUCKETS = 1 << 16, /* an indirect branch picks one by the low bits of its target */
	JIT_SYSCALLS = 1 << 16,
	JIT_MAX_WATCHED = (CACHE_RUNTIME - CACHE_WATCHED) / sizeof(struct range) - 1,
	JIT_SMALLEST_RING = 1 << 16, /* in words */
};

struct jit_area {
	uint64_t registers[16];
	uint64_t cursor, flags, gs_base;
	addr_t self, door;
	uint64_t knock; /* its bit of the door's */
	_Alignas(64) uint32_t state;
	uint32_t question;
	addr_t target, answer;
	_Alignas(AREA_RING) uint32_t ring[];
};

struct jit_door {
	uint64_t
		knocks; /* a thread with a question sets the bit that it shares with a few others */
	_Alignas(64) uint32_t stub_sleeps;
	uint32_t rings; /* a futex that counts the times that it was woken */
};

struct jit_header {
	addr_t dispatch[JIT_BUCKETS];
	uint8_t syscalls[JIT_SYSCALLS]; /* SYSCALL_FREE and the like */
	uint32_t owner;			/* a robust futex, which shows the stub's death */
	uint32_t spins;			/* how long to await an answer before sleeping */
	struct range watched[JIT_MAX_WATCHED + 1]; /* up to one that starts at zero */
};

/* A code cache. `view` is for writing only, as the program could have changed what is there. */
struct jit {
	uint8_t *view;
	addr_t base; /* in the program */
	unsigned ring_bits;
	bool has_fast_loop;
	struct shapes *shapes;
};

/* What holds from one place in translated code up to the next mark. */
struct jit_mark {
	uint16_t offset;
	uint16_t state; /* SAVED_RAX and the like */
	uint8_t phase;
	uint8_t index;
};

/* Where an instruction writes, to within JIT_STORE_REACH. Registers go by number. */
struct jit_store {
	bool is_known, has_index;
	uint8_t base, index, scale_bits;
	uint8_t displacement_at; /* zero unless it has 32 bits */
};

/* How to copy one instruction. */
struct jit_recipe {
	uint8_t opcode_at;    /* past the legacy prefixes and REX */
	uint8_t modrm_at;     /* zero if it has none */
	uint8_t extension_at; /* the REX or VEX byte that extends its base register, plus one */
	uint8_t spare;	      /* a register that it leaves alone */
	uint8_t rex;
	bool is_relative, is_vex, has_fs, has_short_address;
	bool names_r11, writes_r11, pops_flags;

	/* Only in code that may change. */
	struct jit_store store;
	uint16_t written; /* a bit for each register */
};

/* A run of the program's code with one way in. */
struct jit_source {
	addr_t start;
	const uint8_t *bytes;
	size_t size;
	bool is_indirect, starts_at_breakpoint;
	bool may_change;  /* the program can write to it, so the copy must check */
	bool is_on_stack; /* even a push may do so */
	bool has_alias;	  /* so may a store to another address */

	/* Filled by jit_read(). */
	struct insn insns[JIT_MAX_INSNS];
	struct jit_recipe recipes[JIT_MAX_INSNS];
	unsigned count;
	addr_t descriptors[JIT_MAX_INSNS]; /* addresses that it takes; each may be a struct rseq_cs
					    */
	unsigned descriptor_count;
};

/* A branch to be aimed with jit_aim(). Offsets count from the start of the cache. */
struct jit_exit {
	addr_t target;
	uint32_t site;
	bool is_unlikely;
};

struct jit_fragment {
	uint32_t start, end;
	uint32_t entry; /* for a thread with nothing spilled */
	uint32_t check; /* for the dispatch table, if it is entered indirectly */
	uint32_t chain; /* the site of the branch taken when that check fails */
	struct jit_exit exits[JIT_MAX_INSNS + 1];
	struct jit_mark
		*marks; /* the caller's room for JIT_MAX_MARKS; offsets count from `start` */
	unsigned exit_count, mark_count;
};

/* The largest ring that this CPU can wrap, in words. */
size_t jit_largest_ring(void);

/* Puts the shared routines into a new cache. False if memory ran out. */
bool jit_init(struct jit *jit, uint8_t *view, addr_t base, size_t ring_words);
void jit_free(struct jit *jit);

/* Where an indirect branch goes that has no translation. */
uint32_t jit_dispatch_miss(void);

/* Picks the instructions of a fragment. There are none if the first must be run in place. */
void jit_read(const struct jit *jit, struct jit_source *source);

/* Writes at most JIT_MAX_CODE bytes at `offset`. It logs `id`, or `exit_word` plus an index. */
void jit_emit(const struct jit *jit, const struct jit_source *source, uint32_t id,
	      uint32_t exit_word, uint32_t offset, struct jit_fragment *fragment);

/* Writes code that asks the stub for `target`. */
void jit_emit_stub(const struct jit *jit, uint32_t offset, addr_t target);

/* Points a branch at `offset`. Threads may be running it. */
void jit_aim(const struct jit *jit, uint32_t site, uint32_t offset);

const struct jit_mark *jit_find_mark(const struct jit_mark *marks, size_t count, uint32_t offset);

/* The marks for an offset into the runtime, and into a stub. */
const struct jit_mark *jit_runtime_mark(uint32_t offset);
const struct jit_mark *jit_stub_mark(uint32_t offset);

/* Whether memory that was read just before the mark was read by added code, not by the program. */
bool jit_mark_follows_own_read(const struct jit_mark *mark);

/* `general` is a stopped thread's REGSET_GENERAL. */
bool jit_can_enter(const void *general);

/* Has the thread run from `offset`, with `cursor` words in its ring. */
void jit_enter(const struct jit *jit, void *general, struct jit_area *area, addr_t area_address,
	       size_t cursor, uint32_t offset);

/* The same for a thread whose system call the kernel is about to restart. */
void jit_enter_restart(const struct jit *jit, void *general, struct jit_area *area,
		       addr_t area_address, size_t cursor);

/* What a thread stopped at a mark was doing, where the mark alone does not say. */
struct jit_stop {
	size_t cursor;
	uint8_t phase; /* never PHASE_ASKING */
	addr_t pc;     /* from PHASE_DIRECT on */
};

/* Gives the thread back all of the program's registers but the PC. */
struct jit_stop jit_leave(const struct jit *jit, void *general, const struct jit_area *area,
			  const struct jit_mark *mark);

/* Whether a branch to `address` faults at the branch, not at its target. */
bool jit_is_wild(addr_t address);

/* Takes back what the indirect branch with these bytes did to the stack pointer. */
void jit_undo_branch(void *general, const struct insn *insn, const uint8_t *code);

/* The system call that the thread would make at a system call instruction. */
struct syscall_call jit_next_syscall(const void *general);
