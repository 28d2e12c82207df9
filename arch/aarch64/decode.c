#include "arch/aarch64/decode.h"

#include "arch/aarch64/encoding.h"

static enum insn_kind kind_of(uint32_t word)
{
	if (a64_is(word, A64_B))
		return INSN_JUMP;
	if (a64_is(word, A64_BL))
		return INSN_CALL;
	if (a64_is(word, A64_B_COND) || a64_is(word, A64_CBZ_CBNZ) || a64_is(word, A64_TBZ_TBNZ) ||
	    a64_is(word, A64_CB_COND))
		return INSN_CONDITIONAL;
	if (a64_is(word, A64_BR))
		return INSN_INDIRECT_JUMP;
	if (a64_is(word, A64_BLR))
		return INSN_INDIRECT_CALL;
	if (a64_is(word, A64_RET) || a64_is(word, A64_RET_PC_RELATIVE))
		return INSN_RETURN;
	return a64_is(word, A64_SVC) ? INSN_SYSCALL : INSN_PLAIN;
}

/* In instructions. */
static int64_t distance_of(uint32_t word)
{
	if (a64_is(word, A64_B) || a64_is(word, A64_BL))
		return a64_signed_bits(word, 0, 26);
	if (a64_is(word, A64_CB_COND))
		return a64_signed_bits(word, 5, 9);
	return a64_signed_bits(word, 5, a64_is(word, A64_TBZ_TBNZ) ? 14 : 19);
}

static addr_t target_of(uint32_t word, addr_t address)
{
	return address + (addr_t)(distance_of(word) * AARCH64_INSN_SIZE);
}

static bool is_exclusive(uint32_t word)
{
	return a64_is(word, A64_EXCLUSIVE) && !a64_is(word, A64_CASP);
}

bool aarch64_decode(const uint8_t *code, size_t size, addr_t address, struct insn *insn)
{
	uint32_t word;

	if (size < AARCH64_INSN_SIZE || address % AARCH64_INSN_SIZE != 0)
		return false;
	word = a64_word(code);
	*insn = (struct insn){
		.address = address,
		.size = AARCH64_INSN_SIZE,
		.kind = kind_of(word),
		.loads_exclusive = is_exclusive(word) && a64_bits(word, 22, 1),
		.stores_exclusive = is_exclusive(word) && !a64_bits(word, 22, 1),
		.refetches = a64_is(word, A64_ISB),
	};
	if (insn_has_target(insn))
		insn->target = target_of(word, address);
	return true;
}

/* Conditions come in pairs of opposites, but for the last two, which both mean "always". */
static bool condition_holds(unsigned condition, uint32_t pstate)
{
	bool n = a64_bits(pstate, 31, 1), z = a64_bits(pstate, 30, 1);
	bool c = a64_bits(pstate, 29, 1), v = a64_bits(pstate, 28, 1);
	const bool holds[] = { z, c, n, v, c && !z, n == v, n == v && !z };

	return condition / 2 == COUNT_OF(holds) || holds[condition / 2] != condition % 2;
}

static bool is_taken(const struct aarch64_general *general, uint32_t word)
{
	uint64_t value = a64_value(general, word, A64_RT);
	bool is_wide = a64_bits(word, 31, 1), wants_nonzero = a64_bits(word, 24, 1);

	if (a64_is(word, A64_B_COND))
		return condition_holds(a64_bits(word, 0, 4), (uint32_t)general->pstate);
	if (a64_is(word, A64_TBZ_TBNZ))
		value &= UINT64_C(1) << (32 * is_wide + a64_bits(word, 19, 5));
	else if (!is_wide)
		value &= UINT32_MAX;
	return (value != 0) == wants_nonzero;
}

/* Sets of what an instruction reads or writes: a bit for each register, and one for the flags. */
static const uint64_t FLAGS = UINT64_C(1) << 32, ANYTHING = UINT64_MAX;
static const uint64_t LINK = UINT64_C(1) << A64_LINK_REGISTER;

static uint64_t operand_bit(uint32_t word, enum a64_operand operand)
{
	return UINT64_C(1) << a64_register(word, operand);
}

static bool is_call(uint32_t word)
{
	return a64_is(word, A64_BL) || a64_is(word, A64_BLR);
}

/* It errs towards too much, and knows only the common classes. */
static uint64_t outputs_of(uint32_t word)
{
	enum insn_kind kind = kind_of(word);
	uint64_t first = operand_bit(word, A64_RT);

	if (is_call(word))
		return LINK;
	if ((kind != INSN_PLAIN && kind != INSN_SYSCALL) || a64_is(word, A64_NOP))
		return 0;
	if (a64_is(word, A64_AUTHENTICATE_PC_RELATIVE) || a64_is(word, A64_POINTER_AUTHENTICATION))
		return ANYTHING;
	if (a64_is(word, A64_DATA_IMMEDIATE) || a64_is(word, A64_DATA_REGISTER))
		return first | (a64_bits(word, 29, 1) ? FLAGS : 0);
	if (a64_is(word, A64_LOAD_STORE) && !a64_is(word, A64_ATOMIC))
		return first | operand_bit(word, A64_RN);
	if (a64_is(word, A64_LOAD_STORE_PAIR))
		return first | operand_bit(word, A64_RN) | operand_bit(word, A64_RT2);
	if (is_exclusive(word))
		return a64_bits(word, 22, 1) ? first | operand_bit(word, A64_RT2)
					     : operand_bit(word, A64_RS);
	return ANYTHING;
}

static uint64_t inputs_of_branch(uint32_t word)
{
	if (a64_is(word, A64_B_COND))
		return FLAGS;
	return operand_bit(word, kind_of(word) == INSN_CONDITIONAL ? A64_RT : A64_RN);
}

static bool predict(const struct aarch64_general *general, const struct outlook *outlook,
		    uint32_t word, addr_t address, addr_t *next)
{
	bool is_indirect = a64_is(word, A64_UNAUTHENTICATED_BRANCH);

	if (is_indirect && outlook->link && a64_register(word, A64_RN) == A64_LINK_REGISTER) {
		*next = outlook->link;
		return true;
	}
	if ((!is_indirect && kind_of(word) != INSN_CONDITIONAL) || a64_is(word, A64_CB_COND) ||
	    (outlook->changed & inputs_of_branch(word)))
		return false;
	if (is_indirect)
		*next = a64_value(general, word, A64_RN);
	else
		*next = is_taken(general, word) ? target_of(word, address)
						: address + AARCH64_INSN_SIZE;
	return true;
}

bool aarch64_foresee(const void *general, struct outlook *outlook, const uint8_t *code,
		     addr_t address, addr_t *next)
{
	uint32_t word = a64_word(code);
	bool is_sure = predict(general, outlook, word, address, next);
	uint64_t outputs = outputs_of(word);

	outlook->changed |= outputs;
	if (outputs & LINK)
		outlook->link = is_call(word) ? address + AARCH64_INSN_SIZE : 0;
	return is_sure;
}
