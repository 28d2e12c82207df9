#include "arch/x86/travel/study.h"

#include <cpuid.h>

#include "arch/x86/general.h"
#include "arch/x86/travel/layout.h"
#include "base/macros.h"

enum {
	NOT_AN_INPUT = 0xff,
	VEX_SHORT = 0xc5,
	LARGEST_VALUE = 64,
	CPUID_XSAVE = 0xd,
};

struct decoded {
	ZydisDecodedInstruction insn;
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
};

static bool decode(const uint8_t *code, size_t size, struct decoded *decoded)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder, ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64);
	return ZYAN_SUCCESS(
		ZydisDecoderDecodeFull(&decoder, code, size, &decoded->insn, decoded->operands));
}

bool study_may_be_unpredictable(const uint8_t *opcode)
{
	static const uint8_t after_escape[] = { 0x01, 0x03, 0x31, 0x33, 0xa2, 0xae, 0xc7 };

	return opcode[0] == 0xd9 || opcode[0] == 0xdd ||
	       (opcode[0] == 0x0f && memchr(after_escape, opcode[1], sizeof(after_escape)));
}

static uint8_t kind_of_unpredictable(const ZydisDecodedInstruction *insn)
{
	switch (insn->mnemonic) {
	case ZYDIS_MNEMONIC_RDTSC:
		return INPUT_RDTSC;
	case ZYDIS_MNEMONIC_RDTSCP:
		return INPUT_RDTSCP;
	case ZYDIS_MNEMONIC_CPUID:
		return INPUT_CPUID;
	case ZYDIS_MNEMONIC_RDRAND:
		return insn->operand_width == 16 ? INPUT_IN_PLACE : INPUT_RDRAND;
	case ZYDIS_MNEMONIC_RDSEED:
		return insn->operand_width == 16 ? INPUT_IN_PLACE : INPUT_RDSEED;
	case ZYDIS_MNEMONIC_RDPID:
		return INPUT_RDPID;
	/* These four store the address of the last x87 instruction, which is in a cache. */
	case ZYDIS_MNEMONIC_FNSTENV:
	case ZYDIS_MNEMONIC_FNSAVE:
	case ZYDIS_MNEMONIC_FXSAVE:
	case ZYDIS_MNEMONIC_FXSAVE64:
	/* These leave out the registers that the CPU happens to know are clear. */
	case ZYDIS_MNEMONIC_XSAVE:
	case ZYDIS_MNEMONIC_XSAVE64:
	case ZYDIS_MNEMONIC_XSAVEC:
	case ZYDIS_MNEMONIC_XSAVEC64:
	case ZYDIS_MNEMONIC_XSAVEOPT:
	case ZYDIS_MNEMONIC_XSAVEOPT64:
	/* The routines keep a copy of the thread pointer. */
	case ZYDIS_MNEMONIC_WRFSBASE:
	case ZYDIS_MNEMONIC_XGETBV:
	case ZYDIS_MNEMONIC_XBEGIN:
	case ZYDIS_MNEMONIC_LSL:
	case ZYDIS_MNEMONIC_RDPMC:
	case ZYDIS_MNEMONIC_RDPRU:
	case ZYDIS_MNEMONIC_SGDT:
	case ZYDIS_MNEMONIC_SIDT:
	case ZYDIS_MNEMONIC_UMWAIT:
	case ZYDIS_MNEMONIC_TPAUSE:
		return INPUT_IN_PLACE;
	default:
		return NOT_AN_INPUT;
	}
}

/* The layout of what these save and restore depends on the CPU's maker and features. */
static bool moves_extended_state(const ZydisDecodedInstruction *insn)
{
	return insn->meta.category == ZYDIS_CATEGORY_XSAVE ||
	       insn->meta.category == ZYDIS_CATEGORY_XSAVEOPT;
}

static uint8_t number_of(ZydisRegister part)
{
	ZydisRegister whole = ZydisRegisterGetLargestEnclosing(ZYDIS_MACHINE_MODE_LONG_64, part);

	return whole >= ZYDIS_REGISTER_RAX && whole <= ZYDIS_REGISTER_R15
		       ? (uint8_t)(whole - ZYDIS_REGISTER_RAX)
		       : NO_REGISTER;
}

static bool is_access(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
	ZydisInstructionCategory category = decoded->insn.meta.category;

	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       operand->mem.type == ZYDIS_MEMOP_TYPE_MEM && category != ZYDIS_CATEGORY_PREFETCH &&
	       category != ZYDIS_CATEGORY_WIDENOP && category != ZYDIS_CATEGORY_NOP;
}

static bool is_read(const ZydisDecodedOperand *operand)
{
	return operand->actions & ZYDIS_OPERAND_ACTION_MASK_READ;
}

/* Whether it does the same if its operand is a copy somewhere else. */
static bool is_plain_load(const struct decoded *decoded, const ZydisDecodedOperand *operand)
{
	unsigned size = operand->size / 8;

	return operand->encoding == ZYDIS_OPERAND_ENCODING_MODRM_RM &&
	       !(operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE) && size > 0 &&
	       size <= LARGEST_VALUE && powerof2(size) &&
	       decoded->insn.meta.category != ZYDIS_CATEGORY_BITBYTE &&
	       decoded->insn.encoding != ZYDIS_INSTRUCTION_ENCODING_3DNOW;
}

static void study_encoding(const ZydisDecodedInstruction *insn, const uint8_t *code,
			   struct input_study *study)
{
	uint8_t opcode_at = insn->raw.prefix_count;

	study->modrm_at = insn->raw.modrm.offset;
	study->rest_at = insn->raw.imm[0].size > 0 ? insn->raw.imm[0].offset : insn->length;
	study->is_vex = insn->encoding > ZYDIS_INSTRUCTION_ENCODING_3DNOW;
	if (study->is_vex && code[opcode_at] != VEX_SHORT)
		study->extension_at = opcode_at + 2;
	else if (insn->attributes & ZYDIS_ATTRIB_HAS_REX)
		study->extension_at = opcode_at;
	/* The copy has a segment prefix, a SIB byte and a full displacement. */
	if (study->modrm_at + 7 + insn->length - study->rest_at > INSN_MAX_SIZE)
		study->kind = INPUT_OTHER_ACCESS;
}

static bool study_loads(const struct decoded *decoded, const uint8_t *code,
			struct input_study *study)
{
	for (size_t i = 0; i < decoded->insn.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded->operands[i];
		int64_t displacement = operand->mem.disp.value;

		if (!is_access(decoded, operand) || !is_read(operand) ||
		    operand->mem.base == ZYDIS_REGISTER_RSP || decoded->insn.address_width != 64 ||
		    operand->mem.segment == ZYDIS_REGISTER_GS ||
		    displacement != (int32_t)displacement ||
		    study->operand_count == COUNT_OF(study->operands))
			continue;
		study->kind = is_plain_load(decoded, operand) ? INPUT_LOAD : INPUT_OTHER_ACCESS;
		study->size = (uint8_t)MIN(MAX(operand->size / 8, 1), LARGEST_VALUE);
		study->operands[study->operand_count++] = (struct memory_operand){
			number_of(operand->mem.base),
			number_of(operand->mem.index),
			(uint8_t)(operand->mem.scale ? __builtin_ctz(operand->mem.scale) : 0),
			operand->mem.segment == ZYDIS_REGISTER_FS,
			operand->mem.base == ZYDIS_REGISTER_RIP,
			(int32_t)displacement
		};
	}
	if (study->kind == INPUT_LOAD)
		study_encoding(&decoded->insn, code, study);
	return study->operand_count > 0;
}

bool study_input(const struct travel_mode *mode, const uint8_t *code, size_t size,
		 struct input_study *study)
{
	struct decoded decoded;

	if (!decode(code, size, &decoded))
		return false;
	*study = (struct input_study){ .kind = kind_of_unpredictable(&decoded.insn) };
	if ((mode->is_portable && moves_extended_state(&decoded.insn)) ||
	    (mode->cpu_level && study->kind == INPUT_CPUID))
		study->kind = INPUT_IN_PLACE;
	if (study->kind == NOT_AN_INPUT)
		return study_loads(&decoded, code, study);
	study->size = study->kind == INPUT_RDTSC ? sizeof(uint64_t) : 2 * sizeof(uint64_t);
	if (study->kind >= INPUT_RDRAND) {
		study->destination = number_of(decoded.operands[0].reg.value);
		study->is_wide = decoded.operands[0].size == 64;
	}
	return true;
}

static uint64_t value_of(const struct x86_general_64 *r, ZydisRegister part)
{
	const uint64_t by_number[] = { r->rax, r->rcx, r->rdx, r->rbx, r->rsp, r->rbp,
				       r->rsi, r->rdi, r->r8,  r->r9,  r->r10, r->r11,
				       r->r12, r->r13, r->r14, r->r15 };
	size_t number = number_of(part);

	return number < COUNT_OF(by_number) ? by_number[number] : 0;
}

static uint64_t save_area_size(void)
{
	static unsigned size; /* asking the CPU is slow in a virtual machine */
	unsigned eax, ecx, edx;

	if (!size)
		__get_cpuid_count(CPUID_XSAVE, 0, &eax, &size, &ecx, &edx);
	return size;
}

static struct range range_of(const struct decoded *decoded, const ZydisDecodedOperand *operand,
			     const struct x86_general_64 *registers)
{
	addr_t address = value_of(registers, operand->mem.base) +
			 value_of(registers, operand->mem.index) * operand->mem.scale +
			 (addr_t)operand->mem.disp.value;
	uint64_t size = MAX(operand->size / 8, 1);

	if (operand->mem.base == ZYDIS_REGISTER_RIP)
		address += registers->rip + decoded->insn.length;
	if (decoded->insn.address_width == 32)
		address = (uint32_t)address;
	if (operand->mem.segment == ZYDIS_REGISTER_FS)
		address += registers->fs_base;
	if (operand->mem.segment == ZYDIS_REGISTER_GS)
		address += registers->gs_base;
	if (moves_extended_state(&decoded->insn))
		size = save_area_size();
	/* A push writes below the stack pointer that Zydis names. */
	if (operand->visibility == ZYDIS_OPERAND_VISIBILITY_HIDDEN &&
	    operand->mem.base == ZYDIS_REGISTER_RSP && !is_read(operand))
		address -= size;
	return range_at(address, size);
}

/* Whether the instruction can reach memory beyond what the operand's address and size say. */
static bool reaches_further(const ZydisDecodedInstruction *insn, const ZydisDecodedOperand *operand)
{
	ZydisInstructionCategory category = insn->meta.category;

	if (insn->mnemonic == ZYDIS_MNEMONIC_ENTER || category == ZYDIS_CATEGORY_CLZERO ||
	    category == ZYDIS_CATEGORY_MOVDIR || category == ZYDIS_CATEGORY_AMX_TILE)
		return true;
	return operand->type == ZYDIS_OPERAND_TYPE_MEMORY &&
	       (operand->mem.type == ZYDIS_MEMOP_TYPE_VSIB || category == ZYDIS_CATEGORY_BITBYTE ||
		(category == ZYDIS_CATEGORY_POP &&
		 operand->visibility != ZYDIS_OPERAND_VISIBILITY_HIDDEN));
}

bool travel_study_step(const uint8_t *code, size_t size, const struct general *general,
		       struct step_effects *effects)
{
	struct decoded decoded;
	struct insn insn;

	*effects = (struct step_effects){ .repeats = travel_repeats(code, size) };
	if (!decode(code, size, &decoded))
		return false;
	x86_classify(&decoded.insn, 0, &insn);
	effects->is_unpredictable = kind_of_unpredictable(&decoded.insn) != NOT_AN_INPUT ||
				    moves_extended_state(&decoded.insn) ||
				    insn.kind >= INSN_SYSCALL || !jit_can_enter(general);
	effects->is_feature_query = decoded.insn.mnemonic == ZYDIS_MNEMONIC_CPUID;
	for (size_t i = 0; i < decoded.insn.operand_count; i++) {
		const ZydisDecodedOperand *operand = &decoded.operands[i];

		effects->has_other_accesses |= reaches_further(&decoded.insn, operand);
		if (!is_access(&decoded, operand) || effects->count == COUNT_OF(effects->accesses))
			continue;
		effects->accesses[effects->count].range =
			range_of(&decoded, operand, (const struct x86_general_64 *)general);
		effects->accesses[effects->count].is_written =
			operand->actions & ZYDIS_OPERAND_ACTION_MASK_WRITE;
		effects->accesses[effects->count++].is_read = is_read(operand);
	}
	return true;
}

void travel_name_instruction(const uint8_t *code, size_t size, struct buffer *out)
{
	struct decoded decoded;

	if (decode(code, size, &decoded))
		buffer_printf(out, "%s (%s)", ZydisMnemonicGetString(decoded.insn.mnemonic),
			      ZydisISASetGetString(decoded.insn.meta.isa_set));
}

bool travel_repeats(const uint8_t *code, size_t size)
{
	static const uint8_t others[] = { 0x26, 0x2e, 0x36, 0x3e, 0x64, 0x65, 0x66, 0x67 };
	bool has_prefix = false;

	for (size_t i = 0; i < size; i++) {
		if (code[i] == 0xf2 || code[i] == 0xf3)
			has_prefix = true;
		else if (code[i] >> 4 != 4 && !memchr(others, code[i], sizeof(others)))
			return has_prefix && code[i] >= 0xa4 && code[i] <= 0xaf &&
			       (code[i] & 0xfe) != 0xa8;
	}
	return false;
}
