/* What AArch64 instructions do to the flow of control. This builds on any host. */
#pragma once

#include "arch/arch.h"

enum {
	AARCH64_INSN_SIZE = 4
};

/* As in struct arch. */
bool aarch64_decode(const uint8_t *code, size_t size, addr_t address, struct insn *insn);
bool aarch64_foresee(const void *general, struct outlook *outlook, const uint8_t *code,
		     addr_t address, addr_t *next);
