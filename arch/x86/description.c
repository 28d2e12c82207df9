#include "arch/x86/description.h"

#include "arch/description.h"
#include "arch/x86/x86.h"

static const char *const feature_names[] = {
	[X86_CORE] = "core",	     [X86_SSE] = "sse", [X86_LINUX] = "linux",
	[X86_SEGMENTS] = "segments", [X86_AVX] = "avx", [X86_AVX512] = "avx512",
	[X86_PKEYS] = "pkeys",
};

static const char *const eflags_bits[FLAG_BITS] = {
	[0] = "CF",  [2] = "PF",   [4] = "AF",	 [6] = "ZF",  [7] = "SF",  [8] = "TF",
	[9] = "IF",  [10] = "DF",  [11] = "OF",	 [14] = "NT", [16] = "RF", [17] = "VM",
	[18] = "AC", [19] = "VIF", [20] = "VIP", [21] = "ID",
};

static const char *const mxcsr_bits[FLAG_BITS] = {
	"IE", "DE", "ZE", "OE", "UE", "PE", "DAZ", "IM", "DM", "ZM", "OM", "UM", "PM", [15] = "FZ",
};

/* The ways to look at 128 bits. */
static const struct {
	const char *name, *element;
	unsigned count;
} lanes[] = {
	{ "bfloat16", "bfloat16", 8 },	{ "half", "ieee_half", 8 }, { "float", "ieee_single", 4 },
	{ "double", "ieee_double", 2 }, { "int8", "int8", 16 },	    { "int16", "int16", 8 },
	{ "int32", "int32", 4 },	{ "int64", "int64", 2 },
};

static void add_vector_type(struct buffer *xml)
{
	for (size_t i = 0; i < COUNT_OF(lanes); i++)
		buffer_printf(xml, "<vector id=\"v_%s\" type=\"%s\" count=\"%u\"/>", lanes[i].name,
			      lanes[i].element, lanes[i].count);
	buffer_add_string(xml, "<union id=\"vec128\">");
	for (size_t i = 0; i < COUNT_OF(lanes); i++)
		buffer_printf(xml, "<field name=\"v%u_%s\" type=\"v_%s\"/>", lanes[i].count,
			      lanes[i].name, lanes[i].name);
	buffer_add_string(xml, "<field name=\"uint128\" type=\"uint128\"/></union>\n");
}

/* A type is known only inside the feature that defines it. */
static void open_feature(struct buffer *xml, enum x86_feature feature)
{
	buffer_printf(xml, "<feature name=\"org.gnu.gdb.i386.%s\">\n", feature_names[feature]);
	if (feature == X86_CORE)
		description_add_flags(xml, "i386_eflags", eflags_bits);
	if (feature == X86_SSE || feature == X86_AVX512)
		add_vector_type(xml);
	if (feature == X86_SSE)
		description_add_flags(xml, "i386_mxcsr", mxcsr_bits);
	if (feature == X86_AVX512)
		buffer_add_string(xml, "<vector id=\"v2ui128\" type=\"uint128\" count=\"2\"/>\n");
}

/* LLDB sorts registers into sets by their group, and finds DWARF numbers and roles by name. */
static void add_features(const struct arch *arch, struct buffer *xml)
{
	const struct x86_register *details = x86_of(arch)->details;

	for (unsigned i = 0; i < arch->register_count; i++) {
		if (i == 0 || details[i].feature != details[i - 1].feature)
			open_feature(xml, details[i].feature);
		description_add_register(xml, &arch->registers[i], details[i].type,
					 details[i].group);
		if (i + 1 == arch->register_count || details[i].feature != details[i + 1].feature)
			buffer_add_string(xml, "</feature>\n");
	}
}

void x86_describe(const struct arch *arch, bool full, struct buffer *xml)
{
	description_begin(xml, x86_is_64bit(arch) ? "i386:x86-64" : "i386");
	if (full)
		add_features(arch, xml);
	description_end(xml);
}
