/* The registers of an AArch64 architecture, numbered as GDB numbers them. */
#pragma once

#include "arch/aarch64/aarch64.h"

/* Fills in the sets, the registers and their accessors, by `aarch64->cpu`. */
void aarch64_init_registers(struct aarch64_arch *aarch64);
