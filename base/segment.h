/* ELF program headers of either width, as they lie in memory. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stddef.h>

enum {
	MAX_SEGMENTS = 128
};

struct segment_table {
	bool is_wide;
	size_t count;
	union {
		Elf32_Phdr narrow[MAX_SEGMENTS];
		Elf64_Phdr wide[MAX_SEGMENTS];
	};
};

static inline size_t segment_table_size(const struct segment_table *table)
{
	return table->count * (table->is_wide ? sizeof(Elf64_Phdr) : sizeof(Elf32_Phdr));
}

static inline Elf64_Phdr segment_at(const struct segment_table *table, size_t index)
{
	const Elf32_Phdr *narrow = &table->narrow[index];

	if (table->is_wide)
		return table->wide[index];
	return (Elf64_Phdr){ narrow->p_type,  narrow->p_flags,	narrow->p_offset, narrow->p_vaddr,
			     narrow->p_paddr, narrow->p_filesz, narrow->p_memsz,  narrow->p_align };
}
