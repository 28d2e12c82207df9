#include <capstone/capstone.h>
#include <elf.h>

#include "arch/aarch64/decode.h"
#include "arch/aarch64/encoding.h"
#include "client/cpu/cpu.h"

/* Opening one builds its tables, so it is kept. Zero if that fails. */
static csh disassembler(void)
{
	static csh handle;

	if (!handle && cs_open(CS_ARCH_ARM64, CS_MODE_LITTLE_ENDIAN, &handle) != CS_ERR_OK)
		handle = 0;
	return handle;
}

/* An instruction that is newer than Capstone is shown as the assembler would take it. */
static bool disassemble(const uint8_t *code, size_t size, addr_t address, struct buffer *text)
{
	cs_insn *insn;

	if (size < AARCH64_INSN_SIZE)
		return false;
	if (cs_disasm(disassembler(), code, AARCH64_INSN_SIZE, address, 1, &insn) == 0) {
		buffer_printf(text, ".inst 0x%08x", a64_word(code));
		return true;
	}
	buffer_printf(text, "%s%s%s", insn->mnemonic, insn->op_str[0] ? " " : "", insn->op_str);
	cs_free(insn, 1);
	return true;
}

const struct cpu cpu_aarch64 = {
	.name = "aarch64",
	.architecture = "aarch64",
	.pc_register = "pc",
	.elf_machine = EM_AARCH64,
	.pointer_size = 8,
	.breakpoint_kind = AARCH64_INSN_SIZE,
	.decode = aarch64_decode,
	.disassemble = disassemble,
};
