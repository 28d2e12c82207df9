#include "client/cpu/abi.h"

#include <elf.h>
#include <string.h>

#include "base/macros.h"

/* clang-format off */
#define R(n) { n, n, "r" #n, "r" #n }
#define XMM_64(n) { 17 + (n), 40 + (n), "xmm" #n, NULL }
#define XMM_32(n) { 21 + (n), 32 + (n), "xmm" #n, NULL }
#define X(n) { n, n, "x" #n, "x" #n }
#define V(n) { 64 + (n), 34 + (n), "v" #n, NULL }

static const struct abi_register x86_64_registers[] = {
	{ 0, 0, "rax", "ax" }, { 1, 3, "rdx", "dx" }, { 2, 2, "rcx", "cx" }, { 3, 1, "rbx", "bx" },
	{ 4, 4, "rsi", "si" }, { 5, 5, "rdi", "di" }, { 6, 6, "rbp", "bp" }, { 7, 7, "rsp", "sp" },
	R(8), R(9), R(10), R(11), R(12), R(13), R(14), R(15),
	{ 16, 16, "rip", "ip" }, { 49, 17, "eflags", "flags" }, { 58, 58, "fs_base", NULL },
	XMM_64(0), XMM_64(1), XMM_64(2), XMM_64(3), XMM_64(4), XMM_64(5), XMM_64(6), XMM_64(7),
	XMM_64(8), XMM_64(9), XMM_64(10), XMM_64(11), XMM_64(12), XMM_64(13), XMM_64(14), XMM_64(15),
};

static const struct abi_register i386_registers[] = {
	{ 0, 0, "eax", "ax" }, { 1, 1, "ecx", "cx" }, { 2, 2, "edx", "dx" }, { 3, 3, "ebx", "bx" },
	{ 4, 4, "esp", "sp" }, { 5, 5, "ebp", "bp" }, { 6, 6, "esi", "si" }, { 7, 7, "edi", "di" },
	{ 8, 8, "eip", "ip" }, { 9, 9, "eflags", "flags" },
	XMM_32(0), XMM_32(1), XMM_32(2), XMM_32(3), XMM_32(4), XMM_32(5), XMM_32(6), XMM_32(7),
};

static const struct abi_register aarch64_registers[] = {
	X(0), X(1), X(2), X(3), X(4), X(5), X(6), X(7), X(8), X(9), X(10), X(11), X(12), X(13),
	X(14), X(15), X(16), X(17), X(18), X(19), X(20), X(21), X(22), X(23), X(24), X(25), X(26),
	X(27), X(28), X(29), { 30, 30, "x30", "lr" }, { 31, 31, "sp", "sp" }, { 32, 32, "pc", "pc" },
	V(0), V(1), V(2), V(3), V(4), V(5), V(6), V(7), V(8), V(9), V(10), V(11), V(12), V(13),
	V(14), V(15), V(16), V(17), V(18), V(19), V(20), V(21), V(22), V(23), V(24), V(25), V(26),
	V(27), V(28), V(29), V(30), V(31),
};
/* clang-format on */

static const struct abi abis[] = {
	{
		.cpu = "x86_64",
		.machine = EM_X86_64,
		.word_size = 8,
		.registers = x86_64_registers,
		.register_count = COUNT_OF(x86_64_registers),
		.sp = 7,
		.link = ABI_NO_REGISTER,
		.result = 0,
		.result_high = 1,
		.float_result = 17,
		.thread_pointer = 58,
		.code_address_bits = 64,
		.got_relocation = R_X86_64_GLOB_DAT,
	},
	{
		.cpu = "i386",
		.machine = EM_386,
		.word_size = 4,
		.registers = i386_registers,
		.register_count = COUNT_OF(i386_registers),
		.sp = 4,
		.link = ABI_NO_REGISTER,
		.result = 0,
		.result_high = 2,
		.float_result = ABI_NO_REGISTER,
		.thread_pointer = ABI_NO_REGISTER,
		.code_address_bits = 32,
		.got_relocation = R_386_GLOB_DAT,
	},
	{
		.cpu = "aarch64",
		.machine = EM_AARCH64,
		.word_size = 8,
		.registers = aarch64_registers,
		.register_count = COUNT_OF(aarch64_registers),
		.sp = 31,
		.link = 30,
		.result = 0,
		.result_high = 1,
		.float_result = 64,
		.thread_pointer = ABI_NO_REGISTER,
		.code_address_bits = 48,
		.got_relocation = R_AARCH64_GLOB_DAT,
	},
};

const struct abi *abi_find(unsigned machine, unsigned word_size)
{
	for (size_t i = 0; i < COUNT_OF(abis); i++)
		if (abis[i].machine == machine && abis[i].word_size == word_size)
			return &abis[i];
	return NULL;
}

const struct abi_register *abi_register(const struct abi *abi, int dwarf)
{
	for (size_t i = 0; i < abi->register_count; i++)
		if (abi->registers[i].dwarf == dwarf)
			return &abi->registers[i];
	return NULL;
}

const struct abi_register *abi_register_named(const struct abi *abi, const char *name)
{
	for (size_t i = 0; i < abi->register_count; i++) {
		const struct abi_register *candidate = &abi->registers[i];

		if (strcmp(candidate->name, name) == 0 ||
		    (candidate->kernel_name && strcmp(candidate->kernel_name, name) == 0))
			return candidate;
	}
	return NULL;
}
