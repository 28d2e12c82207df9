/* What `cpuid` answers at each microarchitecture level of the x86-64 psABI. */
#include <cpuid.h>

#include "arch/travel.h"
#include "arch/x86/general.h"
#include "base/macros.h"

enum {
	LEVELS = 4,
	BASIC = 1,
	STRUCTURED = 7,
	/* These tell of the machine or of speed, and name no instruction. */
	HAS_FAST_STRINGS = 1 << 9,
	HAS_FAST_SHORT_STRINGS = 1 << 4,
	HAS_TOPOLOGY = 1 << 22 | 1 << 1,
};

#define IS_VIRTUAL (1U << 31)
#define EXTENDED 0x80000001
#define EXTENDED_SIZES 0x80000008
#define IN(name) offsetof(struct x86_general_64, name)

/* Each level keeps the bits of the levels before it too. */
static const struct {
	uint32_t leaf;
	bool is_for_later_subleaves;
	size_t offset;
	uint32_t kept[LEVELS];
} masks[] = {
	{ BASIC,
	  false,
	  IN(rcx),
	  { IS_VIRTUAL,
	    bit_SSE3 | bit_SSSE3 | bit_CMPXCHG16B | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT,
	    bit_FMA | bit_MOVBE | bit_XSAVE | bit_OSXSAVE | bit_AVX | bit_F16C } },
	{ STRUCTURED,
	  false,
	  IN(rbx),
	  { HAS_FAST_STRINGS, 0, bit_BMI | bit_AVX2 | bit_BMI2,
	    bit_AVX512F | bit_AVX512DQ | bit_AVX512CD | bit_AVX512BW | bit_AVX512VL } },
	{ STRUCTURED, false, IN(rcx), { 0 } },
	{ STRUCTURED, false, IN(rdx), { HAS_FAST_SHORT_STRINGS } },
	{ STRUCTURED, true, IN(rax), { 0 } },
	{ STRUCTURED, true, IN(rbx), { 0 } },
	{ STRUCTURED, true, IN(rcx), { 0 } },
	{ STRUCTURED, true, IN(rdx), { 0 } },
	{ EXTENDED, false, IN(rcx), { HAS_TOPOLOGY, bit_LAHF_LM, bit_LZCNT } },
	{ EXTENDED, false, IN(rdx), { ~(uint32_t)(bit_MMXEXT | bit_3DNOWP | bit_3DNOW) } },
	{ EXTENDED_SIZES, false, IN(rbx), { 0 } },
};

void travel_hide_features(unsigned level, const struct general *before, struct general *after)
{
	const struct x86_general_64 *question = (const struct x86_general_64 *)before;
	uint32_t leaf = (uint32_t)question->rax;
	bool is_later_subleaf = leaf == STRUCTURED && (uint32_t)question->rcx > 0;

	for (size_t i = 0; i < COUNT_OF(masks); i++) {
		uint32_t kept = 0;

		if (masks[i].leaf != leaf || masks[i].is_for_later_subleaves != is_later_subleaf)
			continue;
		for (unsigned each = 0; each < MIN(level, (unsigned)LEVELS); each++)
			kept |= masks[i].kept[each];
		after->words[masks[i].offset / sizeof(uint64_t)] &= kept;
	}
}
