#include "arch/aarch64/registers.h"

#include <elf.h>
#include <stdio.h>

#include "arch/aarch64/vector.h"

enum {
	FRAME_REGISTER = 29,
	WORD = sizeof(uint32_t),
	DOUBLEWORD = sizeof(uint64_t),
};

/* Registers that differ only in their numbers. */
struct bank {
	const char *name;
	unsigned count, size;
	const char *type;
	unsigned offset; /* of the first; in NT_ARM_SVE, its index */
};

static bool is_scalable(const struct arch *arch, unsigned regset)
{
	return arch->regsets[regset].note == NT_ARM_SVE;
}

static void read_register(const struct arch *arch, unsigned number, const void *set, void *out)
{
	const struct register_info *info = &arch->registers[number];

	if (is_scalable(arch, info->regset))
		sve_read(set, info->offset, out, info->size);
	else
		memcpy(out, (const uint8_t *)set + info->offset, info->size);
}

static void write_register(const struct arch *arch, unsigned number, void *set, const void *in)
{
	const struct register_info *info = &arch->registers[number];

	if (is_scalable(arch, info->regset))
		sve_write(set, info->offset, in, info->size);
	else
		memcpy((uint8_t *)set + info->offset, in, info->size);
}

static void add_bank(struct aarch64_arch *aarch64, enum aarch64_feature feature, unsigned regset,
		     const struct bank *bank)
{
	unsigned spacing = is_scalable(&aarch64->arch, regset) ? 1 : bank->size;

	for (unsigned i = 0; i < bank->count; i++) {
		unsigned number = aarch64->arch.register_count++;
		struct aarch64_register *detail = &aarch64->details[number];

		*detail = (struct aarch64_register){ .feature = feature, .type = bank->type };
		snprintf(detail->name, sizeof(detail->name), bank->count > 1 ? "%s%u" : "%s",
			 bank->name, i);
		aarch64->registers[number] =
			(struct register_info){ detail->name, bank->size, regset,
						bank->offset + i * spacing };
	}
}

/* `banks` ends with one that has no name. */
static void add_feature(struct aarch64_arch *aarch64, enum aarch64_feature feature, unsigned index,
			struct regset regset, const struct bank *banks)
{
	aarch64->regsets[index] = regset;
	aarch64->arch.regset_count = MAX(aarch64->arch.regset_count, index + 1);
	for (; banks->name; banks++)
		add_bank(aarch64, feature, index, banks);
}

static void add_core(struct aarch64_arch *aarch64)
{
	static const struct bank banks[] = {
		{ "x", 31, DOUBLEWORD, "int", 0 },
		{ "sp", 1, DOUBLEWORD, "data_ptr", offsetof(struct aarch64_general, sp) },
		{ "pc", 1, DOUBLEWORD, "code_ptr", offsetof(struct aarch64_general, pc) },
		{ "cpsr", 1, WORD, "cpsr_flags", offsetof(struct aarch64_general, pstate) },
		{ 0 },
	};

	add_feature(aarch64, AARCH64_CORE, REGSET_GENERAL,
		    (struct regset){ NT_PRSTATUS, sizeof(struct aarch64_general) }, banks);
}

static void add_fpu(struct aarch64_arch *aarch64)
{
	static const struct bank banks[] = {
		{ "v", 32, QUADWORD, "aarch64v", 0 },
		{ "fpsr", 1, WORD, "fpsr_flags", offsetof(struct fpsimd, status[0]) },
		{ "fpcr", 1, WORD, "fpcr_flags", offsetof(struct fpsimd, status[1]) },
		{ 0 },
	};

	add_feature(aarch64, AARCH64_FPU, AARCH64_REGSET_VECTOR,
		    (struct regset){ NT_PRFPREG, sizeof(struct fpsimd) }, banks);
}

static void add_sve(struct aarch64_arch *aarch64)
{
	unsigned length = aarch64->cpu.vector_length;
	const struct bank banks[] = {
		{ "z", 32, length, "svev", VECTOR_Z0 },
		{ "fpsr", 1, WORD, "fpsr_flags", VECTOR_FPSR },
		{ "fpcr", 1, WORD, "fpcr_flags", VECTOR_FPCR },
		{ "p", 16, length / 8, "svep", VECTOR_P0 },
		{ "ffr", 1, length / 8, "svep", VECTOR_FFR },
		{ "vg", 1, DOUBLEWORD, "int", VECTOR_VG },
		{ 0 },
	};

	add_feature(aarch64, AARCH64_SVE, AARCH64_REGSET_VECTOR,
		    (struct regset){ NT_ARM_SVE, sve_set_size(aarch64->cpu.longest_vector) },
		    banks);
}

static void add_pauth(struct aarch64_arch *aarch64)
{
	static const struct bank banks[] = {
		{ "pauth_dmask", 1, DOUBLEWORD, "int", 0 },
		{ "pauth_cmask", 1, DOUBLEWORD, "int", DOUBLEWORD },
		{ 0 },
	};

	add_feature(aarch64, AARCH64_PAUTH, AARCH64_REGSET_PAUTH,
		    (struct regset){ NT_ARM_PAC_MASK, sizeof(uint64_t[2]) }, banks);
}

static void add_tls(struct aarch64_arch *aarch64)
{
	static const struct bank banks[] = { { "tpidr", 1, DOUBLEWORD, "data_ptr", 0 }, { 0 } };

	add_feature(aarch64, AARCH64_TLS, AARCH64_REGSET_TLS,
		    (struct regset){ NT_ARM_TLS, DOUBLEWORD }, banks);
}

void aarch64_init_registers(struct aarch64_arch *aarch64)
{
	struct arch *arch = &aarch64->arch;

	arch->regsets = aarch64->regsets;
	arch->registers = aarch64->registers;
	add_core(aarch64);
	if (aarch64->cpu.vector_length)
		add_sve(aarch64);
	else
		add_fpu(aarch64);
	if (aarch64->cpu.has_pauth)
		add_pauth(aarch64);
	add_tls(aarch64);
	arch->basic_register_count = arch->register_count;
	arch->pc_register = (unsigned)arch_find_register(arch, "pc");
	arch->sp_register = (unsigned)arch_find_register(arch, "sp");
	arch->fp_register = FRAME_REGISTER;
	arch->read_register = read_register;
	arch->write_register = write_register;
}
