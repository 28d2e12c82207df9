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

/* The bytes of the file from `address` to the end of its segment, or NULL. */
const uint8_t *elf_file_bytes(Elf *elf, addr_t address, size_t *size, uint64_t *offset);

/* Steps through the symbols of both tables. The cursor starts zeroed, and `elf` may be NULL. */
struct elf_symbol_cursor {
	GElf_Sym entry;
	const char *name; /* it may end in @VERSION */
	Elf_Scn *section;
	Elf_Data *table;
	size_t names;
	int next;
};
bool elf_file_next_symbol(Elf *elf, struct elf_symbol_cursor *cursor);

/* Whether the symbol is `name`, in any version. */
bool elf_symbol_is(const struct elf_symbol_cursor *cursor, const char *name);

/* From a table with addends or without. */
bool elf_file_relocation(Elf_Data *table, int index, GElf_Rela *relocation);

/* Of an entry in the table of dynamic symbols, which is section `table`. It may be NULL. */
const char *elf_file_dynamic_name(Elf *elf, size_t table, size_t index);

/* The address that a relocation of `type` fills in for the symbol `name`. */
bool elf_file_find_relocation(Elf *elf, unsigned type, const char *name, addr_t *address);
