#include "client/debuginfo/sections.h"

#include <libdeflate.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "client/debuginfo/elf_file.h"

enum {
	BEST_DEFLATE_RATIO = 1032
};

struct inflated_section {
	struct inflated_section *next;
	char bytes[];
};

/* On any failure the section stays as it was, and libdw gives the verdict. */
static void inflate_section(Elf *elf, Elf_Scn *section, struct libdeflate_decompressor *inflater,
			    struct inflated *inflated)
{
	size_t skip = gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT);
	struct inflated_section *copy;
	GElf_Chdr packing;
	GElf_Shdr header;
	Elf_Data *data;

	if (!gelf_getshdr(section, &header) || !gelf_getchdr(section, &packing) ||
	    packing.ch_type != ELFCOMPRESS_ZLIB || !(data = elf_getdata(section, NULL)) ||
	    packing.ch_size / BEST_DEFLATE_RATIO > data->d_size ||
	    !(copy = malloc(sizeof(*copy) + packing.ch_size)))
		return;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = packing.ch_size;
	if (libdeflate_zlib_decompress(inflater, (char *)data->d_buf + skip, data->d_size - skip,
				       copy->bytes, packing.ch_size, NULL) != LIBDEFLATE_SUCCESS ||
	    !gelf_update_shdr(section, &header)) {
		free(copy);
		return;
	}
	data->d_buf = copy->bytes;
	data->d_size = packing.ch_size;
	data->d_type = ELF_T_BYTE;
	copy->next = inflated->first;
	inflated->first = copy;
}

Dwarf *debug_sections_open(Elf *elf, struct inflated *inflated)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();

	for (Elf_Scn *section = NULL; inflater && (section = elf_nextscn(elf, section));)
		inflate_section(elf, section, inflater, inflated);
	libdeflate_free_decompressor(inflater);
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

void inflated_free(struct inflated *inflated)
{
	for (struct inflated_section *section; (section = inflated->first); free(section))
		inflated->first = section->next;
}

struct scanner debug_section(Dwarf *dwarf, const char *name)
{
	static const char *const spellings[][2] = { { ".debug_", "" },
						    { ".zdebug_", "" },
						    { ".debug_", ".dwo" } };

	for (size_t i = 0; dwarf && i < COUNT_OF(spellings); i++) {
		char full_name[32];
		GElf_Shdr header;
		Elf_Data *data;

		snprintf(full_name, sizeof(full_name), "%s%s%s", spellings[i][0], name,
			 spellings[i][1]);
		data = elf_getdata(elf_file_section(dwarf_getelf(dwarf), full_name, &header), NULL);
		if (data && data->d_buf && !(header.sh_flags & SHF_COMPRESSED))
			return scanner_over(data->d_buf, data->d_size);
	}
	return (struct scanner){ 0 };
}

bool scan_part(struct scanner *bytes, uint64_t size, struct scanner *part)
{
	if (!bytes->next || size > scanner_left(bytes))
		return false;
	*part = scanner_over(bytes->next, size);
	bytes->next = part->end;
	return true;
}

bool scan_fixed(struct scanner *bytes, size_t size, uint64_t *value)
{
	struct scanner part;

	*value = 0;
	if (!scan_part(bytes, size, &part))
		return false;
	while (size-- > 0)
		*value = *value << 8 | (uint8_t)part.next[size];
	return true;
}

bool scan_uleb(struct scanner *bytes, uint64_t *value)
{
	uint64_t byte;

	*value = 0;
	for (unsigned shift = 0; shift < 64 && scan_fixed(bytes, 1, &byte); shift += 7) {
		*value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}
