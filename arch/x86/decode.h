/* What x86 instructions do to the flow of control. This builds on any host. */
#pragma once

#include <Zydis/Zydis.h>

#include "arch/arch.h"

/* Zydis's own account of an instruction, in minimal mode. */
bool x86_decode_raw(bool is_64bit, const uint8_t *code, size_t size,
		    ZydisDecodedInstruction *decoded);

/* Fills all of `insn`. It reads only what Zydis gives in minimal mode. */
void x86_classify(const ZydisDecodedInstruction *decoded, addr_t address, struct insn *insn);

/* As `decode` in struct arch, for 64-bit and for 32-bit code. */
bool x86_decode_64(const uint8_t *code, size_t size, addr_t address, struct insn *insn);
bool x86_decode_32(const uint8_t *code, size_t size, addr_t address, struct insn *insn);
