#include "client/probe/binary.h"

#include <errno.h>

static bool find_segment(Elf *elf, unsigned type, GElf_Phdr *segment)
{
	for (int i = 0; gelf_getphdr(elf, i, segment); i++)
		if (segment->p_type == type)
			return true;
	return false;
}

/* A library can be runnable too, as libc is, so it takes the linker's mark to tell a PIE. */
static bool is_marked_as_pie(Elf *elf)
{
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(elf_file_section(elf, ".dynamic", &header), NULL);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_FLAGS_1)
			return entry.d_un.d_val & DF_1_PIE;
	return false;
}

int binary_open(struct binary *binary, struct module *module, struct error *error)
{
	GElf_Ehdr header;

	*binary = (struct binary){ .module = module };
	if (!gelf_getehdr(module->binary, &header) ||
	    (header.e_type != ET_EXEC && header.e_type != ET_DYN))
		return error_set(error, -ENOEXEC, "%s is neither a program nor a shared library",
				 module->name);
	binary->abi = abi_find(header.e_machine, header.e_ident[EI_CLASS] == ELFCLASS64 ? 8 : 4);
	if (!binary->abi || header.e_ident[EI_DATA] != ELFDATA2LSB)
		return error_set(error, -ENOEXEC,
				 "%s is not for x86-64, i386 or little-endian AArch64",
				 module->name);
	binary->is_program = header.e_type == ET_EXEC || is_marked_as_pie(module->binary);
	binary->unwind_table = dwarf_getcfi_elf(module->binary);
	return 0;
}

void binary_close(struct binary *binary)
{
	dwarf_cfi_end(binary->unwind_table);
	*binary = (struct binary){ 0 };
}

Dwarf_Frame *binary_frame_at(const struct binary *binary, addr_t address)
{
	Dwarf_Frame *frame;

	if (dwarf_cfi_addrframe(binary->unwind_table, address, &frame) == 0 ||
	    dwarf_cfi_addrframe(dwarf_getcfi(module_dwarf(binary->module)), address, &frame) == 0)
		return frame;
	return NULL;
}

bool binary_code_offset(const struct binary *binary, addr_t address, uint64_t *offset)
{
	Elf *elf = binary->module->binary;
	GElf_Phdr segment;
	size_t size;

	for (size_t next = 0; elf_file_next_load(elf, &next, &segment);)
		if (range_contains(range_at(segment.p_vaddr, segment.p_filesz), address))
			return (segment.p_flags & PF_X) &&
			       elf_file_bytes(elf, address, &size, offset);
	return false;
}

/* In split DWARF, gcc gives the address of the initial value, and not its offset. */
bool binary_thread_local_offset(const struct binary *binary, uint64_t *offset)
{
	GElf_Phdr segment;

	if (!binary->is_program || binary->abi->thread_pointer == ABI_NO_REGISTER ||
	    !find_segment(binary->module->binary, PT_TLS, &segment))
		return false;
	if (*offset < segment.p_memsz)
		*offset += segment.p_vaddr;
	if (!range_contains(range_at(segment.p_vaddr, segment.p_memsz), *offset))
		return false;
	*offset -= roundup(segment.p_vaddr + segment.p_memsz, MAX(segment.p_align, 1));
	return true;
}

bool binary_find_symbol(const struct binary *binary, const char *name, GElf_Sym *entry)
{
	Elf *files[] = { binary->module->binary, binary->module->debug };

	for (size_t i = 0; i < COUNT_OF(files); i++)
		for (struct elf_symbol_cursor at = { 0 }; elf_file_next_symbol(files[i], &at);)
			if (elf_symbol_is(&at, name)) {
				*entry = at.entry;
				return true;
			}
	return false;
}
