#include "client/debuginfo/sections.h"

#include <libdeflate.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "client/debuginfo/elf_file.h"

enum {
	BEST_DEFLATE_RATIO = 1032,
	HUGE_PAGE = 2 << 20,
};

struct packed_section {
	Elf_Scn *section;
	Elf_Data *data;
	struct scanner deflated;
	char *bytes;
	size_t size;
	bool is_inflated;
};

/* Shared by the threads that inflate, which do not touch libelf. */
struct inflation {
	ARRAY(struct packed_section) sections; /* the largest first */
	atomic_size_t next;
};

static bool find_packed(Elf *elf, Elf_Scn *section, struct packed_section *packed)
{
	struct scanner heading;
	GElf_Chdr packing;

	*packed = (struct packed_section){ .section = section };
	if (!gelf_getchdr(section, &packing) || packing.ch_type != ELFCOMPRESS_ZLIB ||
	    !(packed->data = elf_getdata(section, NULL)))
		return false;
	packed->deflated = scanner_over(packed->data->d_buf, packed->data->d_size);
	packed->size = packing.ch_size;
	return packed->size / BEST_DEFLATE_RATIO <= packed->data->d_size &&
	       scan_part(&packed->deflated, gelf_fsize(elf, ELF_T_CHDR, 1, EV_CURRENT), &heading);
}

static int compare_sizes(const void *a, const void *b)
{
	return order_of(((const struct packed_section *)b)->size,
			((const struct packed_section *)a)->size);
}

static size_t room_for(const struct packed_section *packed)
{
	return roundup(packed->size, sizeof(max_align_t));
}

/* With small pages, the faults take half as long as the inflating. */
static bool make_room(struct inflation *inflation, struct inflated *inflated)
{
	size_t size = 0;
	char *room;

	array_for_each(packed, &inflation->sections)
		size += room_for(packed);
	if (size == 0 || !array_reserve(&inflated->blocks, 1) ||
	    !(room = aligned_alloc(HUGE_PAGE, roundup(size, HUGE_PAGE))))
		return false;
	madvise(room, size - size % HUGE_PAGE, MADV_HUGEPAGE);
	inflated->blocks.items[inflated->blocks.count++] = room;
	array_for_each(packed, &inflation->sections) {
		packed->bytes = room;
		room += room_for(packed);
	}
	return true;
}

static void *inflate_some(void *context)
{
	struct libdeflate_decompressor *inflater = libdeflate_alloc_decompressor();
	struct inflation *inflation = context;

	for (size_t i; inflater && (i = inflation->next++) < inflation->sections.count;) {
		struct packed_section *packed = &inflation->sections.items[i];

		packed->is_inflated =
			libdeflate_zlib_decompress(inflater, packed->deflated.next,
						   scanner_left(&packed->deflated), packed->bytes,
						   packed->size, NULL) == LIBDEFLATE_SUCCESS;
	}
	libdeflate_free_decompressor(inflater);
	return NULL;
}

/* After any failure the section stays as it was, and libdw gives the verdict. */
static void install(const struct packed_section *packed)
{
	GElf_Shdr header;

	if (!packed->is_inflated || !gelf_getshdr(packed->section, &header))
		return;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = packed->size;
	if (!gelf_update_shdr(packed->section, &header))
		return;
	packed->data->d_buf = packed->bytes;
	packed->data->d_size = packed->size;
	packed->data->d_type = ELF_T_BYTE;
}

/* .debug_info is as large as the rest together, so a third thread would gain nothing. */
Dwarf *debug_sections_open(Elf *elf, bool may_use_thread, struct inflated *inflated)
{
	struct inflation inflation = { 0 };
	struct packed_section found;
	pthread_t second;

	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		if (find_packed(elf, section, &found) && !array_push(&inflation.sections, found))
			break;
	array_sort(&inflation.sections, compare_sizes);
	if (make_room(&inflation, inflated)) {
		bool has_second = may_use_thread &&
				  pthread_create(&second, NULL, inflate_some, &inflation) == 0;

		inflate_some(&inflation);
		if (has_second)
			pthread_join(second, NULL);
	}
	array_for_each(packed, &inflation.sections)
		install(packed);
	array_free(&inflation.sections);
	return dwarf_begin_elf(elf, DWARF_C_READ, NULL);
}

void inflated_free(struct inflated *inflated)
{
	array_for_each(block, &inflated->blocks)
		free(*block);
	array_free(&inflated->blocks);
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

struct range debug_extent(struct scanner section, uint64_t offset)
{
	uint32_t length = UINT32_MAX;

	if (range_at(offset, sizeof(length)).end <= scanner_left(&section))
		memcpy(&length, section.next + offset, sizeof(length));
	return range_at(offset, length == UINT32_MAX ? UINT64_MAX : length + sizeof(length));
}
