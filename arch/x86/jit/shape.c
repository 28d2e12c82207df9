#include "arch/x86/jit/shape.h"

#include <stdlib.h>

#include "arch/x86/decode.h"
#include "arch/x86/jit/writer.h"
#include "base/containers.h"

enum {
	VEX_SHORT = 0xc5,
	OPCODE_LOAD_SEGMENT = 0x8e,
	OPCODE_POP_GS = 0xa9,
	MOST_NODES = 1 << 13,
	SLOTS = 1 << 13,
	IS_SHAPE = MOST_NODES,
};

/* A tree with a level for each byte. A link is zero, a node's index, or IS_SHAPE plus a slot's. */
struct shapes {
	size_t last_node, count;
	uint16_t nodes[MOST_NODES][UINT8_MAX + 1];
	struct shape slots[SLOTS]; /* by hash; a size of zero marks a free one */
};

static unsigned bit_of(ZydisRegister part)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? 1U << (whole - ZYDIS_REGISTER_RAX)
		       : 0;
}

static void study_operands(const ZydisDecodedOperand *operands, size_t count, struct shape *shape)
{
	unsigned named = 0, written = 0;

	for (const ZydisDecodedOperand *operand = operands; operand < operands + count; operand++) {
		bool is_written = operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;

		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER) {
			unsigned bit = bit_of(operand->reg.value);

			named |= bit;
			written |= is_written ? bit : 0;
		} else if (operand->type == ZYDIS_OPERAND_TYPE_MEMORY) {
			named |= bit_of(operand->mem.base) | bit_of(operand->mem.index);
			if (operand->mem.base == ZYDIS_REGISTER_RSP)
				shape->writes_stack |= is_written;
			else
				shape->writes_elsewhere |= is_written;
		}
	}
	shape->recipe.names_r11 = named & 1U << R11;
	shape->recipe.writes_r11 = written & 1U << R11;
	/* No instruction with a relative operand uses all three. */
	shape->recipe.spare = (uint8_t)(RBP + __builtin_ctz(~named >> RBP));
}

/* Whether it would show or disturb our GS, or has a hidden target. */
static bool must_run_in_place(const ZydisDecodedInstruction *decoded, enum insn_kind kind)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_RDGSBASE:
	case ZYDIS_MNEMONIC_WRGSBASE:
	case ZYDIS_MNEMONIC_LGS:
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_ENCLU:
		return true;
	case ZYDIS_MNEMONIC_MOV:
		return decoded->opcode == OPCODE_LOAD_SEGMENT;
	case ZYDIS_MNEMONIC_POP:
		return decoded->opcode == OPCODE_POP_GS;
	case ZYDIS_MNEMONIC_SYSCALL:
		return decoded->length != 2;
	default:
		return kind >= INSN_SYSCALL;
	}
}

static void study_prefixes(const ZydisDecodedInstruction *decoded, struct shape *shape)
{
	struct jit_recipe *recipe = &shape->recipe;

	for (unsigned i = 0; i < decoded->raw.prefix_count; i++) {
		uint8_t prefix = decoded->raw.prefixes[i].value;

		/* Intel and AMD disagree about what a 16-bit branch does. */
		shape->must_run_in_place |=
			prefix == PREFIX_GS || (prefix == PREFIX_OPERAND_SIZE &&
						shape->kind != INSN_PLAIN && !decoded->raw.rex.W);
		recipe->has_fs |= prefix == PREFIX_FS;
		recipe->has_short_address |= prefix == PREFIX_ADDRESS_SIZE;
	}
	recipe->opcode_at = decoded->raw.prefix_count;
	recipe->is_vex = decoded->encoding > ZYDIS_INSTRUCTION_ENCODING_3DNOW;
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_REX)
		recipe->rex = decoded->raw.prefixes[recipe->opcode_at - 1].value;
}

static void study_modrm(const ZydisDecodedInstruction *decoded, const uint8_t *code,
			struct shape *shape)
{
	struct jit_recipe *recipe = &shape->recipe;

	recipe->modrm_at = decoded->raw.modrm.offset;
	if (decoded->raw.modrm.mod != 0 || decoded->raw.modrm.rm != RBP ||
	    decoded->raw.disp.size == 0)
		return;
	recipe->is_relative = true;
	if (recipe->is_vex && code[recipe->opcode_at] != VEX_SHORT)
		recipe->extension_at = recipe->opcode_at + 2;
	else if (recipe->rex)
		recipe->extension_at = recipe->opcode_at;
	shape->must_run_in_place |= recipe->has_short_address;
	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA)
		shape->address =
			(struct address_field){ decoded->raw.disp.offset, sizeof(int32_t), true };
}

static void study_immediate(const ZydisDecodedInstruction *decoded, struct shape *shape)
{
	const struct ZydisDecodedInstructionRawImm_ *number = &decoded->raw.imm[0];

	if (number->is_relative || (decoded->mnemonic == ZYDIS_MNEMONIC_MOV &&
				    decoded->operand_width == 64 && number->size >= 32))
		shape->address = (struct address_field){ number->offset, number->size / 8,
							 number->is_relative };
}

/* How many leading bytes decide the shape. The opcode of a 3DNow! instruction comes last. */
static size_t key_size(const ZydisDecodedInstruction *decoded)
{
	if (decoded->encoding == ZYDIS_INSTRUCTION_ENCODING_3DNOW)
		return decoded->length;
	if (decoded->raw.disp.size > 0)
		return decoded->raw.disp.offset;
	return decoded->raw.imm[0].size > 0 ? decoded->raw.imm[0].offset : decoded->length;
}

/* Returns the size of its key, or zero if it is no instruction. */
static size_t study(const uint8_t *code, size_t size, struct shape *shape)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisDecoder decoder;
	struct insn insn;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)))
		return 0;
	x86_classify(&decoded, 0, &insn);
	*shape = (struct shape){ .size = insn.size,
				 .kind = insn.kind,
				 .must_run_in_place = must_run_in_place(&decoded, insn.kind),
				 .recipe.pops_flags = decoded.mnemonic == ZYDIS_MNEMONIC_POPF ||
						      decoded.mnemonic == ZYDIS_MNEMONIC_POPFQ };
	study_prefixes(&decoded, shape);
	if (decoded.attributes & ZYDIS_ATTRIB_HAS_MODRM)
		study_modrm(&decoded, code, shape);
	study_immediate(&decoded, shape);
	/* The routine that makes system calls sees to their registers. */
	if (insn.kind != INSN_SYSCALL)
		study_operands(operands, decoded.operand_count, shape);
	return key_size(&decoded);
}

/* Many keys share each shape, which keeps the shapes in the CPU's cache. */
static size_t slot_for(struct shapes *shapes, const struct shape *shape)
{
	unsigned slot;

	HASH_VALUE(shape, sizeof(*shape), slot);
	for (slot %= SLOTS; shapes->slots[slot].size > 0; slot = (slot + 1) % SLOTS)
		if (memcmp(&shapes->slots[slot], shape, sizeof(*shape)) == 0)
			return slot;
	shapes->slots[slot] = *shape;
	shapes->count++;
	return slot;
}

static const struct shape *learn(struct shapes *shapes, const uint8_t *code, size_t size)
{
	struct shape shape;
	size_t key = study(code, size, &shape), node = 0, slot;

	if (key == 0)
		return NULL;
	if (shapes->count >= SLOTS / 2 || shapes->last_node + key >= MOST_NODES)
		memset(shapes, 0, sizeof(*shapes));
	for (size_t i = 0; i + 1 < key; i++) {
		uint16_t *link = &shapes->nodes[node][code[i]];

		if (!*link)
			*link = (uint16_t)++shapes->last_node;
		node = *link;
	}
	slot = slot_for(shapes, &shape);
	shapes->nodes[node][code[key - 1]] = (uint16_t)(IS_SHAPE + slot);
	return &shapes->slots[slot];
}

struct shapes *shapes_create(void)
{
	return calloc(1, sizeof(struct shapes));
}

const struct shape *shapes_find(struct shapes *shapes, const uint8_t *code, size_t size)
{
	unsigned link = 0;

	for (size_t i = 0; i < size && (link = shapes->nodes[link][code[i]]); i++) {
		if (link >= IS_SHAPE) {
			const struct shape *shape = &shapes->slots[link - IS_SHAPE];

			return shape->size <= size ? shape : NULL;
		}
	}
	return learn(shapes, code, size);
}
