#include "client/debuginfo/module.h"

#include <errno.h>
#include <string.h>

#include "client/debuginfo/debug_file.h"

int module_open(struct module *module, const char *path, const struct module_files *files,
		struct error *error)
{
	*module = (struct module){ .name = strdup(basename(path)) };
	if (!module->name)
		return error_system(error, -ENOMEM, "cannot open %s", path);
	if (!(module->binary = elf_file_open(files->binary, error)) ||
	    (files->debug && !(module->debug = elf_file_open(files->debug, error))) ||
	    (files->supplement && !(module->supplement = elf_file_open(files->supplement, error))))
		return -ENOEXEC;
	return 0;
}

void module_close(struct module *module)
{
	source_map_close(module->source_map);
	dwarf_end(module->dwarf);
	dwarf_end(module->supplement_dwarf);
	symbols_free(&module->symbols);
	elf_end(module->supplement);
	elf_end(module->debug);
	elf_end(module->binary);
	free(module->name);
	*module = (struct module){ 0 };
}

const struct symbols *module_symbols(struct module *module)
{
	if (!module->has_read_symbols &&
	    symbols_read(&module->symbols, module->binary, module->debug, module->name) < 0)
		symbols_free(&module->symbols);
	module->has_read_symbols = true;
	return &module->symbols;
}

Dwarf *module_dwarf(struct module *module)
{
	bool is_separate;

	if (module->has_read_dwarf)
		return module->dwarf;
	module->has_read_dwarf = true;
	is_separate = module->debug && debug_file_has_dwarf(module->debug);
	module->dwarf =
		dwarf_begin_elf(is_separate ? module->debug : module->binary, DWARF_C_READ, NULL);
	if (module->dwarf && module->supplement &&
	    (module->supplement_dwarf = dwarf_begin_elf(module->supplement, DWARF_C_READ, NULL)))
		dwarf_setalt(module->dwarf, module->supplement_dwarf);
	return module->dwarf;
}

struct source_place module_source_at(struct module *module, addr_t address)
{
	if (!module->source_map && module_dwarf(module))
		module->source_map = source_map_open(module->dwarf);
	return module->source_map ? source_map_find(module->source_map, address)
				  : (struct source_place){ 0 };
}
