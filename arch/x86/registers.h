/* The registers of an x86 program, numbered as in GDB's own descriptions for Linux. */
#pragma once

#include "arch/x86/x86.h"

/* Fills in all that concerns registers, from the pointer size and the XSAVE layout. */
void x86_init_registers(struct x86_arch *x86);
