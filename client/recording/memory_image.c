#include "client/recording/memory_image.h"

#include <inttypes.h>
#include <libdeflate.h>
#include <stdio.h>

#define SECTION_NAMES "\0.text\0.shstrtab"

enum {
	CODE_NAME = 1,
	TABLE_NAME = 7,
	CODE_SECTION = 1,
	TABLE_SECTION,
	SECTION_COUNT
};

/* The two classes of ELF differ only in the types of the fields that are set here. */
#define DEFINE_FILL_HEADERS(bits) \
	static void fill_headers_##bits(char *page, unsigned machine, struct range code) \
	{ \
		struct headers { \
			Elf##bits##_Ehdr file; \
			Elf##bits##_Phdr segment; \
			Elf##bits##_Shdr sections[SECTION_COUNT]; \
			char names[sizeof(SECTION_NAMES)]; \
		} headers = { \
			.file = { .e_ident = { ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS##bits, \
					       ELFDATA2LSB, EV_CURRENT }, \
				  .e_type = ET_DYN, \
				  .e_machine = machine, \
				  .e_version = EV_CURRENT, \
				  .e_phoff = offsetof(struct headers, segment), \
				  .e_shoff = offsetof(struct headers, sections), \
				  .e_ehsize = sizeof(headers.file), \
				  .e_phentsize = sizeof(headers.segment), \
				  .e_phnum = 1, \
				  .e_shentsize = sizeof(headers.sections[0]), \
				  .e_shnum = SECTION_COUNT, \
				  .e_shstrndx = TABLE_SECTION }, \
			.segment = { .p_type = PT_LOAD, \
				     .p_flags = PF_R | PF_X, \
				     .p_offset = MEMORY_IMAGE_OFFSET, \
				     .p_vaddr = code.start, \
				     .p_filesz = range_size(code), \
				     .p_memsz = range_size(code) }, \
			.sections[CODE_SECTION] = { .sh_name = CODE_NAME, \
						    .sh_type = SHT_PROGBITS, \
						    .sh_flags = SHF_ALLOC | SHF_EXECINSTR, \
						    .sh_addr = code.start, \
						    .sh_offset = MEMORY_IMAGE_OFFSET, \
						    .sh_size = range_size(code) }, \
			.sections[TABLE_SECTION] = { .sh_name = TABLE_NAME, \
						     .sh_type = SHT_STRTAB, \
						     .sh_offset = offsetof(struct headers, names), \
						     .sh_size = sizeof(SECTION_NAMES) }, \
			.names = SECTION_NAMES, \
		}; \
\
		memcpy(page, &headers, offsetof(struct headers, names) + sizeof(SECTION_NAMES)); \
	}

DEFINE_FILL_HEADERS(32)
DEFINE_FILL_HEADERS(64)

int memory_image_store(struct folder *folder, const struct cpu *cpu, addr_t address,
		       const struct buffer *code, struct stored_file **file, struct error *error)
{
	char name[64], page[MEMORY_IMAGE_OFFSET] = { 0 };
	struct folder_writer writer;
	int status;

	snprintf(name, sizeof(name), "memory/%" PRIx64 "-%08x%08x.elf", address,
		 libdeflate_crc32(0, code->data, code->size),
		 libdeflate_adler32(1, code->data, code->size));
	if ((*file = folder_find(folder, name)))
		return 0;
	(cpu->pointer_size == 8 ? fill_headers_64 : fill_headers_32)(page, cpu->elf_machine,
								     range_at(address, code->size));
	status = folder_begin(folder, &writer, error, "%s", name)
			 ?: folder_write(&writer, page, sizeof(page), error)
			 ?: folder_write(&writer, code->data, code->size, error);
	status = folder_end(folder, &writer, status, error);
	*file = writer.file;
	return status;
}
