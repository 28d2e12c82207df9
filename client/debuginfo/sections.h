/* The bytes of DWARF sections, for what libdw does slowly or not at all. */
#pragma once

#include <elfutils/libdw.h>

#include "base/array.h"
#include "client/debuginfo/bytes.h"

/* The inflated sections of one file. Starts zeroed, and must outlive the file's readers. */
struct inflated {
	ARRAY(char *) blocks;
};

/*
 * As dwarf_begin_elf(), but much sooner if the sections are compressed. A second thread makes it
 * sooner yet, but from then on the C library's locks are atomic, and libipt takes several a block.
 */
Dwarf *debug_sections_open(Elf *elf, bool may_use_thread, struct inflated *inflated);
void inflated_free(struct inflated *inflated);

/* The section .debug_NAME. Both ends are NULL if it is missing, or if `dwarf` is NULL. */
struct scanner debug_section(Dwarf *dwarf, const char *name);

/* The bytes of a unit or a table, which begins with its length. */
struct range debug_extent(struct scanner section, uint64_t offset);
