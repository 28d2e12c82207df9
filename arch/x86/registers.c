#include "arch/x86/registers.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#include "arch/x86/general.h"

/* A register with a name of its own. */
struct single {
	const char *name;
	unsigned offset, size;
	const char *type;
};

/* Registers in the XSAVE area that are named by a prefix, a number and a suffix. */
struct bank {
	const char *prefix, *suffix;
	unsigned first;
	enum xsave_component component;
	unsigned offset, stride, size; /* the offset is from the component's */
	const char *type;
};

#define GENERAL_64(name, size, type) \
	{ \
#name, offsetof(struct x86_general_64, name), size, type \
	}
#define GENERAL_32(name, type) \
	{ \
#name, offsetof(struct x86_general_32, name), 4, type \
	}

static const struct single core_64[] = {
	GENERAL_64(rax, 8, "int64"),	GENERAL_64(rbx, 8, "int64"),
	GENERAL_64(rcx, 8, "int64"),	GENERAL_64(rdx, 8, "int64"),
	GENERAL_64(rsi, 8, "int64"),	GENERAL_64(rdi, 8, "int64"),
	GENERAL_64(rbp, 8, "data_ptr"), GENERAL_64(rsp, 8, "data_ptr"),
	GENERAL_64(r8, 8, "int64"),	GENERAL_64(r9, 8, "int64"),
	GENERAL_64(r10, 8, "int64"),	GENERAL_64(r11, 8, "int64"),
	GENERAL_64(r12, 8, "int64"),	GENERAL_64(r13, 8, "int64"),
	GENERAL_64(r14, 8, "int64"),	GENERAL_64(r15, 8, "int64"),
	GENERAL_64(rip, 8, "code_ptr"), GENERAL_64(eflags, 4, "i386_eflags"),
	GENERAL_64(cs, 4, "int32"),	GENERAL_64(ss, 4, "int32"),
	GENERAL_64(ds, 4, "int32"),	GENERAL_64(es, 4, "int32"),
	GENERAL_64(fs, 4, "int32"),	GENERAL_64(gs, 4, "int32"),
};
static const struct single linux_64 = GENERAL_64(orig_rax, 8, "int");
static const struct single segments_64[] = {
	GENERAL_64(fs_base, 8, "int"),
	GENERAL_64(gs_base, 8, "int"),
};

static const struct single core_32[] = {
	GENERAL_32(eax, "int32"),	   GENERAL_32(ecx, "int32"),	GENERAL_32(edx, "int32"),
	GENERAL_32(ebx, "int32"),	   GENERAL_32(esp, "data_ptr"), GENERAL_32(ebp, "data_ptr"),
	GENERAL_32(esi, "int32"),	   GENERAL_32(edi, "int32"),	GENERAL_32(eip, "code_ptr"),
	GENERAL_32(eflags, "i386_eflags"), GENERAL_32(cs, "int32"),	GENERAL_32(ss, "int32"),
	GENERAL_32(ds, "int32"),	   GENERAL_32(es, "int32"),	GENERAL_32(fs, "int32"),
	GENERAL_32(gs, "int32"),
};
static const struct single linux_32 = GENERAL_32(orig_eax, "int");

static const struct single x87_control[] = {
	{ "fctrl", FXSAVE_CONTROL, 4, "int" },	   { "fstat", FXSAVE_STATUS, 4, "int" },
	{ "ftag", FXSAVE_TAGS, 4, "int" },	   { "fiseg", FXSAVE_CODE_SEGMENT, 4, "int" },
	{ "fioff", FXSAVE_CODE_OFFSET, 4, "int" }, { "foseg", FXSAVE_DATA_SEGMENT, 4, "int" },
	{ "fooff", FXSAVE_DATA_OFFSET, 4, "int" }, { "fop", FXSAVE_OPCODE, 4, "int" },
};
static const struct single mxcsr = { "mxcsr", FXSAVE_MXCSR, 4, "i386_mxcsr" };

static const struct bank st = { "st", "", 0, XSAVE_X87, FXSAVE_ST, 16, 10, "i387_ext" };
static const struct bank xmm = { "xmm", "", 0, XSAVE_SSE, FXSAVE_XMM, 16, 16, "vec128" };
static const struct bank ymm = { "ymm", "h", 0, XSAVE_AVX, 0, 16, 16, "uint128" };
static const struct bank zmm = { "zmm", "h", 0, XSAVE_ZMM_HIGH, 0, 32, 32, "v2ui128" };
static const struct bank xmm16 = { "xmm", "", 16, XSAVE_ZMM_16, 0, 64, 16, "vec128" };
static const struct bank ymm16 = { "ymm", "h", 16, XSAVE_ZMM_16, 16, 64, 16, "uint128" };
static const struct bank zmm16 = { "zmm", "h", 16, XSAVE_ZMM_16, 32, 64, 32, "v2ui128" };
static const struct bank opmask = { "k", "", 0, XSAVE_OPMASK, 0, 8, 8, "uint64" };

/* Where the next registers go. */
struct section {
	struct x86_arch *x86;
	enum x86_feature feature;
	unsigned regset;
	const char *group;
};

static void add(const struct section *section, const struct single *single)
{
	struct x86_arch *x86 = section->x86;
	unsigned number = x86->arch.register_count++;
	struct x86_register *detail = &x86->details[number];

	assert(number < X86_MAX_REGISTERS);
	*detail = (struct x86_register){ "", section->feature, single->type, section->group };
	snprintf(detail->name, sizeof(detail->name), "%s", single->name);
	x86->registers[number] = (struct register_info){ detail->name, single->size,
							 section->regset, single->offset };
}

static void add_all(const struct section *section, const struct single *singles, size_t count)
{
	for (size_t i = 0; i < count; i++)
		add(section, &singles[i]);
}

static void add_bank(const struct section *section, const struct bank *bank, unsigned count)
{
	unsigned start = section->x86->xsave.components[bank->component].offset + bank->offset;
	char name[sizeof(section->x86->details->name)];

	for (unsigned i = 0; i < count; i++) {
		struct single single = { name, start + i * bank->stride, bank->size, bank->type };

		snprintf(name, sizeof(name), "%s%hhu%s", bank->prefix, (uint8_t)(bank->first + i),
			 bank->suffix);
		add(section, &single);
	}
}

static unsigned vector_count(const struct x86_arch *x86)
{
	return x86_is_64bit(&x86->arch) ? 16 : 8;
}

/* Those that a client assumes when it reads no description. */
static void add_basic(struct x86_arch *x86)
{
	struct section core = { x86, X86_CORE, REGSET_GENERAL, "general" };
	struct section x87 = { x86, X86_CORE, X86_REGSET_VECTOR, "float" };
	struct section sse = { x86, X86_SSE, X86_REGSET_VECTOR, "vector" };
	struct section kernel = { x86, X86_LINUX, REGSET_GENERAL, "system" };
	struct section segments = { x86, X86_SEGMENTS, REGSET_GENERAL, "general" };
	bool is_64bit = x86_is_64bit(&x86->arch);

	add_all(&core, is_64bit ? core_64 : core_32,
		is_64bit ? COUNT_OF(core_64) : COUNT_OF(core_32));
	add_bank(&x87, &st, 8);
	add_all(&x87, x87_control, COUNT_OF(x87_control));
	add_bank(&sse, &xmm, vector_count(x86));
	add(&sse, &mxcsr);
	add(&kernel, is_64bit ? &linux_64 : &linux_32);
	if (is_64bit)
		add_all(&segments, segments_64, COUNT_OF(segments_64));
}

static void add_avx512(struct x86_arch *x86)
{
	struct section section = { x86, X86_AVX512, X86_REGSET_VECTOR, "vector" };
	unsigned upper_count = x86_is_64bit(&x86->arch) ? 16 : 0;

	add_bank(&section, &xmm16, upper_count);
	add_bank(&section, &ymm16, upper_count);
	add_bank(&section, &opmask, 8);
	add_bank(&section, &zmm, vector_count(x86));
	add_bank(&section, &zmm16, upper_count);
}

static void add_optional(struct x86_arch *x86)
{
	const struct xsave_layout *xsave = &x86->xsave;
	struct section avx = { x86, X86_AVX, X86_REGSET_VECTOR, "vector" };
	struct section pkeys = { x86, X86_PKEYS, X86_REGSET_VECTOR, "system" };
	struct single pkru = { "pkru", xsave->components[XSAVE_PKRU].offset, 4, "uint32" };

	if (xsave_has(xsave, XSAVE_AVX))
		add_bank(&avx, &ymm, vector_count(x86));
	if (xsave_has(xsave, XSAVE_OPMASK) && xsave_has(xsave, XSAVE_ZMM_HIGH) &&
	    xsave_has(xsave, XSAVE_ZMM_16))
		add_avx512(x86);
	if (xsave_has(xsave, XSAVE_PKRU))
		add(&pkeys, &pkru);
}

static void read_register(const struct arch *arch, unsigned number, const void *set, void *out)
{
	const struct register_info *info = &arch->registers[number];

	if (info->regset == REGSET_GENERAL)
		memcpy(out, (const char *)set + info->offset, info->size);
	else
		xsave_read(&x86_of(arch)->xsave, set, info->offset, out, info->size);
}

static void write_register(const struct arch *arch, unsigned number, void *set, const void *in)
{
	const struct register_info *info = &arch->registers[number];

	if (info->regset == REGSET_GENERAL)
		memcpy((char *)set + info->offset, in, info->size);
	else
		xsave_write(&x86_of(arch)->xsave, set, info->offset, in, info->size);
}

void x86_init_registers(struct x86_arch *x86)
{
	struct arch *arch = &x86->arch;
	bool is_64bit = x86_is_64bit(arch);

	arch->registers = x86->registers;
	arch->register_count = 0;
	add_basic(x86);
	arch->basic_register_count = arch->register_count;
	add_optional(x86);
	arch->pc_register = arch_find_register(arch, is_64bit ? "rip" : "eip");
	arch->sp_register = arch_find_register(arch, is_64bit ? "rsp" : "esp");
	arch->fp_register = arch_find_register(arch, is_64bit ? "rbp" : "ebp");
	arch->read_register = read_register;
	arch->write_register = write_register;
}
