#include <elf.h>

#include "arch/x86/decode.h"
#include "client/cpu/cpu.h"

/* In AT&T syntax, as GDB and objdump print it. */
static bool disassemble(ZydisMachineMode mode, ZydisStackWidth width, const uint8_t *code,
			size_t size, addr_t address, struct buffer *text)
{
	ZydisDecodedOperand operands[ZYDIS_MAX_OPERAND_COUNT];
	ZydisDecodedInstruction decoded;
	ZydisFormatter formatter;
	ZydisDecoder decoder;
	char line[256];

	ZydisDecoderInit(&decoder, mode, width);
	ZydisFormatterInit(&formatter, ZYDIS_FORMATTER_STYLE_ATT);
	formatter.hex_uppercase = ZYAN_FALSE;
	formatter.addr_padding_absolute = formatter.disp_padding = formatter.imm_padding =
		ZYDIS_PADDING_DISABLED;
	formatter.force_relative_riprel = ZYAN_TRUE;
	if (ZYAN_FAILED(ZydisDecoderDecodeFull(&decoder, code, size, &decoded, operands)) ||
	    ZYAN_FAILED(ZydisFormatterFormatInstruction(&formatter, &decoded, operands,
							decoded.operand_count_visible, line,
							sizeof(line), address, NULL)))
		return false;
	buffer_add_string(text, line);
	return true;
}

static bool disassemble_64(const uint8_t *code, size_t size, addr_t address, struct buffer *text)
{
	return disassemble(ZYDIS_MACHINE_MODE_LONG_64, ZYDIS_STACK_WIDTH_64, code, size, address,
			   text);
}

static bool disassemble_32(const uint8_t *code, size_t size, addr_t address, struct buffer *text)
{
	return disassemble(ZYDIS_MACHINE_MODE_LONG_COMPAT_32, ZYDIS_STACK_WIDTH_32, code, size,
			   address, text);
}

const struct cpu cpu_x86_64 = {
	.name = "x86_64",
	.architecture = "i386:x86-64",
	.pc_register = "rip",
	.elf_machine = EM_X86_64,
	.pointer_size = 8,
	.breakpoint_kind = 1,
	.has_intel_pt = true,
	.decode = x86_decode_64,
	.disassemble = disassemble_64,
};

const struct cpu cpu_i386 = {
	.name = "i386",
	.architecture = "i386",
	.pc_register = "eip",
	.elf_machine = EM_386,
	.pointer_size = 4,
	.breakpoint_kind = 1,
	.has_intel_pt = true,
	.decode = x86_decode_32,
	.disassemble = disassemble_32,
};
