/* An ELF file on this machine, open for reading. */
#pragma once

#include <gelf.h>
#include <stdbool.h>

#include "base/address.h"
#include "base/error.h"

/* NULL, with `error` filled, if the file is missing or not ELF. elf_end() closes it. */
Elf *elf_file_open(const char *path, struct error *error);

/* The first section with this name that has contents, or NULL. */
Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header);

/* Steps through the PT_LOAD segments. `*next` starts at zero. */
bool elf_file_next_load(Elf *elf, size_t *next, GElf_Phdr *segment);

/*
 * What to add to an address in the file to get the address in the program, given that the code at
 * `offset` in the file is mapped at `mapped`. False if that maps none of the file's segments.
 */
bool elf_file_bias(Elf *elf, uint64_t offset, struct range mapped, addr_t *bias);

/* The lowest address that the file asks for. */
addr_t elf_file_base(Elf *elf);
