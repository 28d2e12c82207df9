/* The XSAVE area as ptrace shows it: the standard form, which begins with the FXSAVE area. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Numbered as the bits of XCR0. */
enum xsave_component {
	XSAVE_X87,
	XSAVE_SSE,
	XSAVE_AVX,
	XSAVE_OPMASK = 5,
	XSAVE_ZMM_HIGH, /* the upper halves of zmm0 to zmm15 */
	XSAVE_ZMM_16,	/* all of zmm16 to zmm31 */
	XSAVE_PKRU = 9,
	XSAVE_COMPONENTS,
};

/* Offsets that are the same on every CPU. */
enum {
	FXSAVE_CONTROL = 0,
	FXSAVE_STATUS = 2,
	FXSAVE_TAGS = 4,
	FXSAVE_OPCODE = 6,
	FXSAVE_CODE_OFFSET = 8,
	FXSAVE_CODE_SEGMENT = 12,
	FXSAVE_DATA_OFFSET = 16,
	FXSAVE_DATA_SEGMENT = 20,
	FXSAVE_MXCSR = 24,
	FXSAVE_ST = 32,
	FXSAVE_XMM = 160,
	FXSAVE_XMM_END = 416,
	FXSAVE_SIZE = 512,
	XSAVE_XCR0 = 464,   /* Linux's own addition */
	XSAVE_IN_USE = 512, /* XSTATE_BV */
	XSAVE_MIN_SIZE = 576,
};

struct xsave_layout {
	size_t size; /* FXSAVE_SIZE on a CPU without XSAVE */
	/* A component that is absent has no size. Those in the FXSAVE area are not listed. */
	struct {
		unsigned offset, size;
	} components[XSAVE_COMPONENTS];
};

bool xsave_has(const struct xsave_layout *layout, enum xsave_component component);

/*
 * Move the register at `offset` between `area` and its wire form of `size` bytes. A component that
 * is not in use reads as its initial state, and comes into use when a write changes it.
 */
void xsave_read(const struct xsave_layout *layout, const uint8_t *area, unsigned offset, void *out,
		size_t size);
void xsave_write(const struct xsave_layout *layout, uint8_t *area, unsigned offset, const void *in,
		 size_t size);
