/* What an instruction does to the flow of control, on any CPU. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "base/address.h"

enum {
	INSN_MAX_SIZE = 15
};

enum insn_kind {
	INSN_PLAIN,
	INSN_CONDITIONAL,
	INSN_JUMP,
	INSN_CALL,
	/* The target of those below is not in the instruction. */
	INSN_INDIRECT_JUMP,
	INSN_INDIRECT_CALL,
	INSN_RETURN,
	INSN_SYSCALL,
	INSN_FAR, /* a software interrupt or a change of segment */
};

struct insn {
	addr_t address;
	addr_t target; /* of a conditional or direct branch */
	uint8_t size;
	uint8_t kind;	   /* enum insn_kind */
	bool pushes_flags; /* a single step leaves the trap flag in the word that it pushes */
	/* Any trap between such a load and such a store makes the store fail. */
	bool loads_exclusive, stores_exclusive;
	bool refetches; /* code that the thread has just written takes effect after it */
};

static inline addr_t insn_end(const struct insn *insn)
{
	return insn->address + insn->size;
}

static inline bool insn_has_target(const struct insn *insn)
{
	return insn->kind >= INSN_CONDITIONAL && insn->kind <= INSN_CALL;
}

static inline bool insn_is_indirect(const struct insn *insn)
{
	return insn->kind >= INSN_INDIRECT_JUMP;
}
