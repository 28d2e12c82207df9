#include "arch/x86/relocate.h"

#include "arch/x86/decode.h"
#include "arch/x86/x86.h"

enum {
	OPCODE_JUMP = 0xe9,
	OPCODE_TWO_BYTE = 0x0f,
	OPCODE_SHORT_JCC = 0x70, /* the condition is in the low four bits */
	OPCODE_NEAR_JCC = 0x80,
	CONDITION_BITS = 0x0f,
	OPCODE_FIRST_X87 = 0xd8,
	OPCODE_LAST_X87 = 0xdf,
	MODRM_DISPLACEMENT_ONLY = 5,
};

static void add(struct relocation *out, const void *bytes, unsigned size)
{
	memcpy(out->code + out->size, bytes, size);
	out->size += size;
}

/* Writes, at `offset`, how far `target` is from the present end of the code. */
static bool aim(struct relocation *out, unsigned offset, addr_t target)
{
	int64_t distance = (int64_t)(target - (out->address + out->size));
	int32_t field = (int32_t)distance;

	memcpy(out->code + offset, &field, sizeof(field));
	return field == distance;
}

static bool add_branch(struct relocation *out, const uint8_t *opcode, unsigned size, addr_t target)
{
	add(out, opcode, size);
	out->size += sizeof(int32_t);
	return aim(out, out->size - sizeof(int32_t), target);
}

static bool add_jump(struct relocation *out, addr_t target)
{
	return add_branch(out, (const uint8_t[]){ OPCODE_JUMP }, 1, target);
}

/* `loop` and `jrcxz` have no form that reaches far enough. */
static bool add_conditional(struct relocation *out, const ZydisDecodedInstruction *decoded,
			    addr_t target)
{
	uint8_t family = decoded->opcode & ~CONDITION_BITS;
	uint8_t opcode[] = { OPCODE_TWO_BYTE,
			     OPCODE_NEAR_JCC | (decoded->opcode & CONDITION_BITS) };

	return (family == OPCODE_SHORT_JCC || family == OPCODE_NEAR_JCC) &&
	       add_branch(out, opcode, sizeof(opcode), target);
}

/* The FPU keeps the address of its last instruction where the program can read it. */
static bool is_x87(const ZydisDecodedInstruction *decoded)
{
	return decoded->opcode_map == ZYDIS_OPCODE_MAP_DEFAULT &&
	       decoded->opcode >= OPCODE_FIRST_X87 && decoded->opcode <= OPCODE_LAST_X87;
}

static bool is_rip_relative(const ZydisDecodedInstruction *decoded)
{
	return decoded->machine_mode == ZYDIS_MACHINE_MODE_LONG_64 &&
	       (decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM) && decoded->raw.modrm.mod == 0 &&
	       decoded->raw.modrm.rm == MODRM_DISPLACEMENT_ONLY && decoded->raw.disp.size > 0;
}

static bool add_copy(struct relocation *out, const ZydisDecodedInstruction *decoded,
		     const uint8_t *code, const struct insn *insn)
{
	if (is_x87(decoded) || decoded->raw.imm[0].is_relative)
		return false;
	add(out, code, insn->size);
	return !is_rip_relative(decoded) ||
	       aim(out, decoded->raw.disp.offset, insn_end(insn) + (addr_t)decoded->raw.disp.value);
}

/* A call would leave the wrong return address, on the stack and on any shadow stack. */
static bool add_equivalent(struct relocation *out, const ZydisDecodedInstruction *decoded,
			   const uint8_t *code, const struct insn *insn)
{
	switch (insn->kind) {
	case INSN_PLAIN:
	case INSN_INDIRECT_JUMP:
	case INSN_RETURN:
		return add_copy(out, decoded, code, insn);
	case INSN_CONDITIONAL:
		return decoded->raw.prefix_count == 0 &&
		       add_conditional(out, decoded, insn->target);
	case INSN_JUMP:
		return decoded->raw.prefix_count == 0 && add_jump(out, insn->target);
	default:
		return false;
	}
}

bool x86_relocate(const struct arch *arch, const uint8_t *code, const struct insn *insn,
		  struct relocation *out)
{
	ZydisDecodedInstruction decoded;

	out->size = 0;
	if (!x86_decode_raw(x86_is_64bit(arch), code, insn->size, &decoded) ||
	    !add_equivalent(out, &decoded, code, insn))
		return false;
	out->way_back = out->size;
	return add_jump(out, insn_end(insn));
}
