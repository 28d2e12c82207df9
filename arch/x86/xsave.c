#include "arch/x86/xsave.h"

#include <string.h>

#include "arch/arch.h"

enum {
	X87_REGISTERS = 8,
	X87_SLOT_SIZE = 16,
	X87_INITIAL_CONTROL = 0x37f,
	X87_TOP_SHIFT = 11,
	X87_EXPONENT_MASK = 0x7fff,
	X87_OPCODE_MASK = 0x7ff,
};

enum x87_tag {
	TAG_VALID,
	TAG_ZERO,
	TAG_SPECIAL,
	TAG_EMPTY,
};

static uint64_t load(const void *from, size_t size)
{
	uint64_t value = 0;

	memcpy(&value, from, size);
	return value;
}

static void store(void *to, uint64_t value, size_t size)
{
	memcpy(to, &value, size);
}

bool xsave_has(const struct xsave_layout *layout, enum xsave_component component)
{
	return component <= XSAVE_SSE || layout->components[component].size > 0;
}

static enum xsave_component component_at(const struct xsave_layout *layout, unsigned offset)
{
	for (unsigned i = XSAVE_AVX; i < XSAVE_COMPONENTS; i++) {
		if (offset - layout->components[i].offset < layout->components[i].size)
			return i;
	}
	return offset >= FXSAVE_XMM || offset == FXSAVE_MXCSR ? XSAVE_SSE : XSAVE_X87;
}

static bool is_in_use(const struct xsave_layout *layout, const uint8_t *area,
		      enum xsave_component component)
{
	return layout->size < XSAVE_MIN_SIZE || load(area + XSAVE_IN_USE, 8) >> component & 1;
}

static void bring_into_use(const struct xsave_layout *layout, uint8_t *area,
			   enum xsave_component component)
{
	if (component == XSAVE_X87) {
		memset(area, 0, FXSAVE_MXCSR);
		memset(area + FXSAVE_ST, 0, FXSAVE_XMM - FXSAVE_ST);
		store(area + FXSAVE_CONTROL, X87_INITIAL_CONTROL, 2);
	} else if (component == XSAVE_SSE) {
		memset(area + FXSAVE_XMM, 0, FXSAVE_XMM_END - FXSAVE_XMM);
	} else {
		memset(area + layout->components[component].offset, 0,
		       layout->components[component].size);
	}
	store(area + XSAVE_IN_USE, load(area + XSAVE_IN_USE, 8) | 1U << component, 8);
}

static enum x87_tag tag_of(const uint8_t *value)
{
	uint64_t significand = load(value, 8);
	uint64_t exponent = load(value + 8, 2) & X87_EXPONENT_MASK;

	if (exponent == 0)
		return significand == 0 ? TAG_ZERO : TAG_SPECIAL;
	return exponent != X87_EXPONENT_MASK && significand >> 63 ? TAG_VALID : TAG_SPECIAL;
}

/* FXSAVE keeps one bit of each tag. Tags go by physical register, but values by place in stack. */
static uint32_t expand_tags(const uint8_t *area)
{
	unsigned top = load(area + FXSAVE_STATUS, 2) >> X87_TOP_SHIFT;
	uint32_t tags = 0;

	for (unsigned i = 0; i < X87_REGISTERS; i++) {
		size_t depth = (i - top) % X87_REGISTERS;
		const uint8_t *value = area + FXSAVE_ST + depth * X87_SLOT_SIZE;

		tags |= (area[FXSAVE_TAGS] >> i & 1 ? tag_of(value) : TAG_EMPTY) << 2 * i;
	}
	return tags;
}

static uint8_t abridge_tags(uint32_t tags)
{
	uint8_t abridged = 0;

	for (unsigned i = 0; i < X87_REGISTERS; i++)
		abridged |= ((tags >> 2 * i & TAG_EMPTY) != TAG_EMPTY) << i;
	return abridged;
}

static void read_initial(unsigned offset, void *out, size_t size)
{
	memset(out, 0, size);
	if (offset == FXSAVE_CONTROL)
		store(out, X87_INITIAL_CONTROL, 2);
	else if (offset == FXSAVE_TAGS)
		store(out, UINT16_MAX, 2);
}

void xsave_read(const struct xsave_layout *layout, const uint8_t *area, unsigned offset, void *out,
		size_t size)
{
	/* XSAVE stores MXCSR even while the SSE registers are in their initial state. */
	if (offset != FXSAVE_MXCSR && !is_in_use(layout, area, component_at(layout, offset)))
		read_initial(offset, out, size);
	else if (offset == FXSAVE_TAGS)
		store(out, expand_tags(area), size);
	else if (offset == FXSAVE_OPCODE)
		store(out, load(area + offset, 2) & X87_OPCODE_MASK, size);
	else if (offset == FXSAVE_CONTROL || offset == FXSAVE_STATUS)
		store(out, load(area + offset, 2), size);
	else
		memcpy(out, area + offset, size);
}

void xsave_write(const struct xsave_layout *layout, uint8_t *area, unsigned offset, const void *in,
		 size_t size)
{
	enum xsave_component component = component_at(layout, offset);
	uint8_t old[ARCH_MAX_REGISTER_SIZE];

	/* Clients write back all registers, and vector state in use can slow the program down. */
	xsave_read(layout, area, offset, old, size);
	if (memcmp(old, in, size) == 0)
		return;
	if (!is_in_use(layout, area, component))
		bring_into_use(layout, area, component);
	if (offset == FXSAVE_TAGS)
		area[offset] = abridge_tags(load(in, size));
	else
		memcpy(area + offset, in, offset < FXSAVE_CODE_OFFSET ? 2 : size);
}
