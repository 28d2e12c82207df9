#pragma once

#include "arch/arch.h"

/* As in struct arch. */
bool aarch64_relocate(const struct arch *arch, const uint8_t *code, const struct insn *insn,
		      struct relocation *out);
