/*
 * An XSAVE area with no gaps: the FXSAVE registers, the mask of the components that are in use, and
 * each of those in order. Makers differ in their components' offsets, but not in their sizes.
 */
#include "arch/travel.h"
#include "arch/x86/x86.h"

static const unsigned sizes[XSAVE_COMPONENTS] = { [XSAVE_AVX] = 256,
						  [XSAVE_OPMASK] = 64,
						  [XSAVE_ZMM_HIGH] = 512,
						  [XSAVE_ZMM_16] = 1024,
						  [XSAVE_PKRU] = 8 };

static const uint64_t in_fxsave = 1 << XSAVE_X87 | 1 << XSAVE_SSE;

static uint64_t components_of(const struct xsave_layout *layout)
{
	uint64_t mask = in_fxsave;

	for (unsigned i = XSAVE_AVX; i < XSAVE_COMPONENTS; i++)
		mask |= (uint64_t)(sizes[i] > 0 && layout->components[i].size >= sizes[i]) << i;
	return mask;
}

void travel_pack_extended(const struct arch *arch, const uint8_t *set, struct buffer *out)
{
	const struct xsave_layout *layout = &x86_of(arch)->xsave;
	uint64_t in_use = in_fxsave;

	if (layout->size >= XSAVE_MIN_SIZE)
		memcpy(&in_use, set + XSAVE_IN_USE, sizeof(in_use));
	in_use &= components_of(layout);
	buffer_add(out, set, FXSAVE_XMM_END);
	buffer_add(out, &in_use, sizeof(in_use));
	for (unsigned i = XSAVE_AVX; i < XSAVE_COMPONENTS; i++)
		if (in_use >> i & 1)
			buffer_add(out, set + layout->components[i].offset, sizes[i]);
}

bool travel_unpack_extended(const struct arch *arch, const uint8_t *packed, size_t size,
			    uint8_t *set)
{
	const struct xsave_layout *layout = &x86_of(arch)->xsave;
	size_t at = FXSAVE_XMM_END + sizeof(uint64_t);
	uint64_t in_use, kept;

	if (size < at)
		return false;
	memcpy(set, packed, FXSAVE_XMM_END);
	memcpy(&in_use, packed + FXSAVE_XMM_END, sizeof(in_use));
	kept = in_use & components_of(layout);
	if (layout->size >= XSAVE_MIN_SIZE)
		memcpy(set + XSAVE_IN_USE, &kept, sizeof(kept));
	for (unsigned i = XSAVE_AVX; i < XSAVE_COMPONENTS; i++) {
		size_t own = in_use >> i & 1 ? sizes[i] : 0;

		if (own > size - at)
			return false;
		if (kept >> i & 1)
			memcpy(set + layout->components[i].offset, packed + at, own);
		at += own;
	}
	return at == size;
}
