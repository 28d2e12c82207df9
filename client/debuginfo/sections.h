/* The bytes of DWARF sections, for what libdw does slowly or not at all. */
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"
#include "protocol/scanner.h"

/* The inflated sections of one file. Starts zeroed, and must outlive the file's readers. */
struct inflated {
	ARRAY(char *) blocks;
};

/* As dwarf_begin_elf(), but much sooner if the sections are compressed. */
Dwarf *debug_sections_open(Elf *elf, struct inflated *inflated);
void inflated_free(struct inflated *inflated);

/* The section .debug_NAME. Both ends are NULL if it is missing, or if `dwarf` is NULL. */
struct scanner debug_section(Dwarf *dwarf, const char *name);

/* Little-endian numbers, of `size` bytes or in LEB128. */
bool scan_fixed(struct scanner *bytes, size_t size, uint64_t *value);
bool scan_uleb(struct scanner *bytes, uint64_t *value);

/* Takes the next `size` bytes. */
bool scan_part(struct scanner *bytes, uint64_t size, struct scanner *part);
