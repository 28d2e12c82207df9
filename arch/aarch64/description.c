#include "arch/aarch64/description.h"

#include "arch/aarch64/aarch64.h"
#include "arch/aarch64/vector.h"
#include "arch/description.h"

static const char *const feature_names[] = {
	[AARCH64_CORE] = "core",   [AARCH64_FPU] = "fpu", [AARCH64_SVE] = "sve",
	[AARCH64_PAUTH] = "pauth", [AARCH64_TLS] = "tls",
};

static const char *const cpsr_bits[FLAG_BITS] = {
	[12] = "SSBS", [21] = "SS", [24] = "DIT", [25] = "TCO",
	[28] = "V",    [29] = "C",  [30] = "Z",	  [31] = "N",
};

static const char *const fpsr_bits[FLAG_BITS] = {
	"IOC", "DZC", "OFC", "UFC", "IXC", [7] = "IDC", [27] = "QC",
};

static const char *const fpcr_bits[FLAG_BITS] = {
	[8] = "IOE",   [9] = "DZE", [10] = "OFE", [11] = "UFE", [12] = "IXE", [15] = "IDE",
	[19] = "FZ16", [22] = "RP", [23] = "RM",  [24] = "FZ",	[25] = "DN",  [26] = "AHP",
};

/* The ways to look at a vector: `$v0.d.f` is its doublewords, as floating-point numbers. */
static const struct lane {
	char name;
	unsigned size;
	const char *real;
} lanes[] = {
	{ 'd', 8, "ieee_double" }, { 's', 4, "ieee_single" }, { 'h', 2, "ieee_half" },
	{ 'b', 1, NULL },	   { 'q', 16, NULL },
};

static void add_lane_type(struct buffer *xml, const struct lane *lane, unsigned length)
{
	unsigned count = length / lane->size, bits = 8 * lane->size;
	char name = lane->name;

	if (lane->real)
		buffer_printf(xml, "<vector id=\"%cf\" type=\"%s\" count=\"%u\"/>", name,
			      lane->real, count);
	buffer_printf(xml, "<vector id=\"%cu\" type=\"uint%u\" count=\"%u\"/>", name, bits, count);
	buffer_printf(xml, "<vector id=\"%cs\" type=\"int%u\" count=\"%u\"/>", name, bits, count);
	buffer_printf(xml, "<union id=\"%c\">", name);
	for (const char *view = lane->real ? "fus" : "us"; *view; view++)
		buffer_printf(xml, "<field name=\"%c\" type=\"%c%c\"/>", *view, name, *view);
	buffer_add_string(xml, "</union>\n");
}

static void add_vector_types(struct buffer *xml, const char *id, unsigned length)
{
	for (size_t i = 0; i < COUNT_OF(lanes); i++)
		add_lane_type(xml, &lanes[i], length);
	buffer_printf(xml, "<union id=\"%s\">", id);
	for (size_t i = 0; i < COUNT_OF(lanes); i++)
		buffer_printf(xml, "<field name=\"%c\" type=\"%c\"/>", lanes[i].name,
			      lanes[i].name);
	buffer_add_string(xml, "</union>\n");
	description_add_flags(xml, "fpsr_flags", fpsr_bits);
	description_add_flags(xml, "fpcr_flags", fpcr_bits);
}

static void open_feature(struct buffer *xml, enum aarch64_feature feature, unsigned vector_length)
{
	buffer_printf(xml, "<feature name=\"org.gnu.gdb.aarch64.%s\">\n", feature_names[feature]);
	if (feature == AARCH64_CORE)
		description_add_flags(xml, "cpsr_flags", cpsr_bits);
	if (feature == AARCH64_FPU)
		add_vector_types(xml, "aarch64v", QUADWORD);
	if (feature == AARCH64_SVE) {
		add_vector_types(xml, "svev", vector_length);
		buffer_printf(xml, "<vector id=\"svep\" type=\"uint8\" count=\"%u\"/>\n",
			      vector_length / 8);
	}
}

void aarch64_describe(const struct arch *arch, bool full UNUSED, struct buffer *xml)
{
	const struct aarch64_register *details = aarch64_of(arch)->details;

	description_begin(xml, "aarch64");
	for (unsigned i = 0; i < arch->register_count; i++) {
		bool is_vector = arch->registers[i].regset == AARCH64_REGSET_VECTOR;

		if (i == 0 || details[i].feature != details[i - 1].feature)
			open_feature(xml, details[i].feature, aarch64_of(arch)->cpu.vector_length);
		description_add_register(xml, &arch->registers[i], details[i].type,
					 is_vector ? "vector" : "general");
		if (i + 1 == arch->register_count || details[i].feature != details[i + 1].feature)
			buffer_add_string(xml, "</feature>\n");
	}
	description_end(xml);
}
