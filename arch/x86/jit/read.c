/* Choosing the instructions of a fragment, and finding what copying each one takes. */
#include "arch/x86/decode.h"
#include "arch/x86/jit/writer.h"

enum {
	VEX_SHORT = 0xc5,
	OPCODE_LOAD_SEGMENT = 0x8e,
	OPCODE_POP_GS = 0xa9,
	DESCRIPTOR_ALIGNMENT = 32, /* of a struct rseq_cs */
};

struct reader {
	ZydisDecoder quick, full;
	struct jit_source *source;
	ZydisDecodedInstruction decoded;
	const uint8_t *code;
};

/* The fourth bit of each register field, and the VEX register, whatever the encoding. */
struct extensions {
	bool r, x, b;
	int vvvv;
};

static struct extensions extensions_of(const ZydisDecodedInstruction *decoded)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;

	switch (decoded->encoding) {
	case ZYDIS_INSTRUCTION_ENCODING_VEX:
		return (struct extensions){ !raw->vex.R, !raw->vex.X, !raw->vex.B,
					    ~raw->vex.vvvv & 15 };
	case ZYDIS_INSTRUCTION_ENCODING_XOP:
		return (struct extensions){ !raw->xop.R, !raw->xop.X, !raw->xop.B,
					    ~raw->xop.vvvv & 15 };
	case ZYDIS_INSTRUCTION_ENCODING_EVEX:
		return (struct extensions){ !raw->evex.R, !raw->evex.X, !raw->evex.B,
					    ~raw->evex.vvvv & 15 };
	default:
		return (struct extensions){ raw->rex.R, raw->rex.X, raw->rex.B, -1 };
	}
}

static bool has_modrm(const ZydisDecodedInstruction *decoded)
{
	return decoded->attributes & ZYDIS_ATTRIB_HAS_MODRM;
}

/* A quick test that saves decoding the operands of nearly every instruction. */
static bool may_name_r11(const ZydisDecodedInstruction *decoded, struct extensions extensions)
{
	const ZydisDecodedInstructionRaw *raw = &decoded->raw;
	bool has_sib = decoded->attributes & ZYDIS_ATTRIB_HAS_SIB;
	unsigned low = R11 & 7;

	if (!has_modrm(decoded))
		return extensions.b && (decoded->opcode & 7) == low;
	return extensions.vvvv == R11 || (extensions.r && raw->modrm.reg == low) ||
	       (extensions.b && (has_sib ? raw->sib.base : raw->modrm.rm) == low) ||
	       (extensions.x && has_sib && raw->sib.index == low);
}

static bool is_part_of(ZydisRegister part, ZydisRegister whole)
{
	return ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part) == whole;
}

static void note_register(const ZydisDecodedOperand *operand, struct jit_recipe *recipe)
{
	if (!is_part_of(operand->reg.value, ZYDIS_REGISTER_R11))
		return;
	recipe->names_r11 = true;
	recipe->writes_r11 |= (operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) != 0;
}

/* Notes the uses of r11. Returns whether the instruction could overwrite those that follow it. */
static bool study_operands(struct reader *reader, struct jit_recipe *recipe)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	bool may_overwrite = false;

	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&reader->full, reader->code, reader->decoded.length,
					       &decoded, operands))) {
		recipe->names_r11 = recipe->writes_r11 = true;
		return true;
	}
	for (const ZydisDecodedOperand *operand = operands;
	     operand < operands + decoded.operand_count; operand++) {
		if (operand->type == ZYDIS_OPERAND_TYPE_REGISTER)
			note_register(operand, recipe);
		if (operand->type != ZYDIS_OPERAND_TYPE_MEMORY)
			continue;
		recipe->names_r11 |= is_part_of(operand->mem.base, ZYDIS_REGISTER_R11) ||
				     is_part_of(operand->mem.index, ZYDIS_REGISTER_R11);
		may_overwrite |=
			(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) &&
			(operand->mem.base != ZYDIS_REGISTER_RSP || reader->source->is_on_stack);
	}
	return may_overwrite;
}

/* Whether it would show or disturb our GS, or has a hidden target. */
static bool must_run_in_place(const ZydisDecodedInstruction *decoded, const struct insn *insn)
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
		return insn->size != 2;
	default:
		return insn->kind >= INSN_SYSCALL;
	}
}

static bool read_prefixes(const ZydisDecodedInstruction *decoded, const struct insn *insn,
			  struct jit_recipe *recipe)
{
	for (unsigned i = 0; i < decoded->raw.prefix_count; i++) {
		uint8_t prefix = decoded->raw.prefixes[i].value;

		/* Intel and AMD disagree about what a 16-bit branch does. */
		if (prefix == PREFIX_GS || (prefix == PREFIX_OPERAND_SIZE &&
					    insn->kind != INSN_PLAIN && !decoded->raw.rex.W))
			return false;
		recipe->has_fs |= prefix == PREFIX_FS;
		recipe->has_short_address |= prefix == PREFIX_ADDRESS_SIZE;
	}
	recipe->opcode_at = decoded->raw.prefix_count;
	recipe->is_vex = decoded->encoding > ZYDIS_INSTRUCTION_ENCODING_3DNOW;
	return true;
}

static void note_relative_operand(const struct reader *reader, const struct insn *insn,
				  struct extensions extensions, struct jit_recipe *recipe)
{
	/* No instruction with a memory operand in its ModRM byte uses these without naming them. */
	static const uint8_t spares[] = { RSI, RDI, RBP };
	const ZydisDecodedInstructionRaw *raw = &reader->decoded.raw;
	const uint8_t *spare = spares;

	while (*spare == raw->modrm.reg || *spare == extensions.vvvv)
		spare++;
	recipe->is_relative = true;
	recipe->operand = insn_end(insn) + (addr_t)raw->disp.value;
	recipe->spare = *spare;
	if (recipe->is_vex && reader->code[recipe->opcode_at] != VEX_SHORT)
		recipe->extension_at = recipe->opcode_at + 2;
	else if (recipe->rex)
		recipe->extension_at = recipe->opcode_at;
}

/* Code that begins a restartable sequence first takes the address of its descriptor. */
static void note_descriptor(struct reader *reader, const struct jit_recipe *recipe)
{
	const ZydisDecodedInstruction *decoded = &reader->decoded;
	addr_t address = 0;

	if (decoded->mnemonic == ZYDIS_MNEMONIC_LEA && recipe->is_relative)
		address = recipe->operand;
	else if (decoded->mnemonic == ZYDIS_MNEMONIC_MOV && decoded->operand_width == 64 &&
		 decoded->raw.imm[0].size >= 32)
		address = decoded->raw.imm[0].value.u;
	if (address != 0 && address % DESCRIPTOR_ALIGNMENT == 0)
		reader->source->descriptors[reader->source->descriptor_count++] = address;
}

enum verdict {
	REFUSED,
	TAKEN,
	TAKEN_AS_LAST
};

static enum verdict read_insn(struct reader *reader, addr_t address)
{
	struct jit_source *source = reader->source;
	const ZydisDecodedInstruction *decoded = &reader->decoded;
	struct jit_recipe *recipe = &source->recipes[source->count];
	struct insn *insn = &source->insns[source->count];
	size_t offset = address - source->start;
	struct extensions extensions;
	bool may_overwrite = false;

	reader->code = source->bytes + offset;
	if (ZYAN_FAILED(ZydisDecoderDecodeInstruction(&reader->quick, NULL, reader->code,
						      source->size - offset, &reader->decoded)))
		return REFUSED;
	x86_classify(decoded, address, insn);
	*recipe = (struct jit_recipe){ 0 };
	if (must_run_in_place(decoded, insn) || !read_prefixes(decoded, insn, recipe) ||
	    (insn_has_target(insn) && jit_is_wild(insn->target)))
		return REFUSED;
	extensions = extensions_of(decoded);
	recipe->pops_flags = decoded->mnemonic == ZYDIS_MNEMONIC_POPF ||
			     decoded->mnemonic == ZYDIS_MNEMONIC_POPFQ;
	if (decoded->attributes & ZYDIS_ATTRIB_HAS_REX)
		recipe->rex = reader->code[recipe->opcode_at - 1];
	if (has_modrm(decoded))
		recipe->modrm_at = decoded->raw.modrm.offset;
	if (has_modrm(decoded) && decoded->raw.modrm.mod == 0 && decoded->raw.modrm.rm == RBP &&
	    decoded->raw.disp.size > 0)
		note_relative_operand(reader, insn, extensions, recipe);
	if (recipe->is_relative && recipe->has_short_address)
		return REFUSED;
	if (source->may_change || may_name_r11(decoded, extensions))
		may_overwrite = study_operands(reader, recipe) && source->may_change;
	source->count++;
	return may_overwrite ? TAKEN_AS_LAST : TAKEN;
}

/* Where the fragment goes on after its latest instruction, or zero. */
static addr_t successor(const struct jit_source *source)
{
	const struct insn *insn = &source->insns[source->count - 1];

	if (insn->kind <= INSN_CONDITIONAL)
		return insn_end(insn);
	if (insn->kind == INSN_JUMP && insn->target >= insn_end(insn) && !source->may_change)
		return insn->target;
	return 0;
}

void jit_read(struct jit_source *source)
{
	struct reader reader = { .source = source };
	addr_t address = source->start;

	ZydisDecoderInit(&reader.full, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	reader.quick = reader.full;
	ZydisDecoderEnableMode(&reader.quick, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	source->count = source->descriptor_count = 0;
	while (address - source->start < source->size && source->count < JIT_MAX_INSNS) {
		enum verdict verdict = read_insn(&reader, address);

		if (verdict != REFUSED)
			note_descriptor(&reader, &source->recipes[source->count - 1]);
		if (verdict != TAKEN || !(address = successor(source)))
			break;
	}
}
