#include "arch/x86/decode.h"

enum {
	OPCODE_GROUP_5 = 0xff, /* an indirect jump or call; ModRM.reg is odd for a far one */
	OPCODE_RETURN_AND_POP = 0xc2,
	OPCODE_RETURN = 0xc3,
	SYSCALL_VECTOR = 0x80,
};

static enum insn_kind transfer_kind(const ZydisDecodedInstruction *decoded, enum insn_kind direct,
				    enum insn_kind indirect)
{
	if (decoded->raw.imm[0].is_relative)
		return direct;
	if (decoded->opcode == OPCODE_GROUP_5 && decoded->raw.modrm.reg % 2 == 0)
		return indirect;
	return INSN_FAR;
}

static bool is_near_return(const ZydisDecodedInstruction *decoded)
{
	return decoded->opcode == OPCODE_RETURN || decoded->opcode == OPCODE_RETURN_AND_POP;
}

static enum insn_kind kind_of(const ZydisDecodedInstruction *decoded)
{
	switch (decoded->mnemonic) {
	case ZYDIS_MNEMONIC_JMP:
		return transfer_kind(decoded, INSN_JUMP, INSN_INDIRECT_JUMP);
	case ZYDIS_MNEMONIC_CALL:
		return transfer_kind(decoded, INSN_CALL, INSN_INDIRECT_CALL);
	case ZYDIS_MNEMONIC_RET:
		return is_near_return(decoded) ? INSN_RETURN : INSN_FAR;
	case ZYDIS_MNEMONIC_SYSCALL:
	case ZYDIS_MNEMONIC_SYSENTER:
		return INSN_SYSCALL;
	case ZYDIS_MNEMONIC_INT:
		return (uint8_t)decoded->raw.imm[0].value.u == SYSCALL_VECTOR ? INSN_SYSCALL
									      : INSN_FAR;
	case ZYDIS_MNEMONIC_INT1:
	case ZYDIS_MNEMONIC_INT3:
	case ZYDIS_MNEMONIC_INTO:
	case ZYDIS_MNEMONIC_IRET:
	case ZYDIS_MNEMONIC_IRETD:
	case ZYDIS_MNEMONIC_IRETQ:
	case ZYDIS_MNEMONIC_SYSEXIT:
	case ZYDIS_MNEMONIC_SYSRET:
	case ZYDIS_MNEMONIC_UIRET:
	case ZYDIS_MNEMONIC_VMCALL:
	case ZYDIS_MNEMONIC_VMLAUNCH:
	case ZYDIS_MNEMONIC_VMRESUME:
		return INSN_FAR;
	case ZYDIS_MNEMONIC_XBEGIN: /* only an abort goes to its target, and that is an event */
		return INSN_PLAIN;
	default:
		return decoded->raw.imm[0].is_relative ? INSN_CONDITIONAL : INSN_PLAIN;
	}
}

static addr_t target_of(const ZydisDecodedInstruction *decoded, addr_t end)
{
	addr_t target = end + (addr_t)decoded->raw.imm[0].value.s;

	if (decoded->machine_mode == ZYDIS_MACHINE_MODE_LONG_64)
		return target;
	return target & (decoded->operand_width == 16 ? UINT16_MAX : UINT32_MAX);
}

void x86_classify(const ZydisDecodedInstruction *decoded, addr_t address, struct insn *insn)
{
	*insn = (struct insn){
		.address = address,
		.size = decoded->length,
		.kind = kind_of(decoded),
		.pushes_flags = decoded->mnemonic == ZYDIS_MNEMONIC_PUSHF ||
				decoded->mnemonic == ZYDIS_MNEMONIC_PUSHFD ||
				decoded->mnemonic == ZYDIS_MNEMONIC_PUSHFQ,
	};
	if (insn_has_target(insn))
		insn->target = target_of(decoded, insn_end(insn));
}

bool x86_decode_raw(bool is_64bit, const uint8_t *code, size_t size,
		    ZydisDecodedInstruction *decoded)
{
	ZydisDecoder decoder;

	ZydisDecoderInit(&decoder,
			 is_64bit ? ZYDIS_MACHINE_MODE_LONG_64 : ZYDIS_MACHINE_MODE_LONG_COMPAT_32,
			 is_64bit ? ZYDIS_STACK_WIDTH_64 : ZYDIS_STACK_WIDTH_32);
	ZydisDecoderEnableMode(&decoder, ZYDIS_DECODER_MODE_MINIMAL, ZYAN_TRUE);
	return ZYAN_SUCCESS(ZydisDecoderDecodeInstruction(&decoder, NULL, code, size, decoded));
}

static bool decode(bool is_64bit, const uint8_t *code, size_t size, addr_t address,
		   struct insn *insn)
{
	ZydisDecodedInstruction decoded;

	if (!x86_decode_raw(is_64bit, code, size, &decoded))
		return false;
	x86_classify(&decoded, address, insn);
	return true;
}

bool x86_decode_64(const uint8_t *code, size_t size, addr_t address, struct insn *insn)
{
	return decode(true, code, size, address, insn);
}

bool x86_decode_32(const uint8_t *code, size_t size, addr_t address, struct insn *insn)
{
	return decode(false, code, size, address, insn);
}
