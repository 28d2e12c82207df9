/* A copy of code from memory, wrapped as an ELF file so that LLDB and objdump can read it too. */
#pragma once

#include "client/recording/recording.h"

/* Stores `code`, which was at `address`, unless the folder already has the same. */
int memory_image_store(struct folder *folder, const struct cpu *cpu, addr_t address,
		       const struct buffer *code, struct stored_file **file, struct error *error);
