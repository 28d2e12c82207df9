/* Rewriting one instruction to run at another address. */
#pragma once

#include "arch/arch.h"

/* As `relocate` in struct arch. */
bool x86_relocate(const struct arch *arch, const uint8_t *code, const struct insn *insn,
		  struct relocation *out);
