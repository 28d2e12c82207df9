#include "client/debuginfo/elf_file.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"

Elf *elf_file_open(const char *path, struct error *error)
{
	int fd = file_open(O_RDONLY | O_NONBLOCK, "%s", path);
	Elf *elf;

	if (fd < 0) {
		error_system(error, fd, "cannot open %s", path);
		return NULL;
	}
	elf_version(EV_CURRENT);
	elf = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	/* A recording can hold more files than we may keep open. */
	if (!elf || elf_kind(elf) != ELF_K_ELF || elf_cntl(elf, ELF_C_FDREAD) < 0) {
		error_set(error, -ENOEXEC, "%s is not an ELF file", path);
		elf_end(elf);
		elf = NULL;
	}
	close(fd);
	return elf;
}

Elf_Scn *elf_file_section(Elf *elf, const char *name, GElf_Shdr *header)
{
	size_t names;

	if (elf_getshdrstrndx(elf, &names) < 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));) {
		const char *found = gelf_getshdr(section, header) && header->sh_type != SHT_NOBITS
					    ? elf_strptr(elf, names, header->sh_name)
					    : NULL;

		if (found && strcmp(found, name) == 0)
			return section;
	}
	return NULL;
}

bool elf_file_next_load(Elf *elf, size_t *next, GElf_Phdr *segment)
{
	while (gelf_getphdr(elf, (int)(*next)++, segment))
		if (segment->p_type == PT_LOAD)
			return true;
	return false;
}

/* Segments can share a page of the file, so one that is meant to run has the first claim. */
bool elf_file_bias(Elf *elf, uint64_t offset, struct range mapped, addr_t *bias)
{
	struct range in_file = range_at(offset, range_size(mapped));
	bool found = false;
	GElf_Phdr segment;

	for (size_t next = 0; elf_file_next_load(elf, &next, &segment);) {
		if (!range_overlaps(in_file, range_at(segment.p_offset, segment.p_filesz)))
			continue;
		*bias = (mapped.start - offset) - (segment.p_vaddr - segment.p_offset);
		found = true;
		if (segment.p_flags & PF_X)
			break;
	}
	return found;
}

addr_t elf_file_base(Elf *elf)
{
	GElf_Phdr segment;
	size_t next = 0;

	return elf_file_next_load(elf, &next, &segment) ? segment.p_vaddr : 0;
}
