#include "client/capture/until.h"

#include <inttypes.h>
#include <string.h>

static int order(struct target *target, char action, addr_t address, struct error *error)
{
	return remote_order(&target->remote, error, "%c0,%" PRIx64 ",%x", action, address,
			    target->cpu->breakpoint_kind);
}

/* A C++ name may leave out the parameters. A copy that the compiler specialised counts too. */
static bool has_name(const struct symbol *symbol, const char *name)
{
	const char *colon = strrchr(name, ':'), *title;
	size_t length = strlen(name);

	if (symbol->kind == SYMBOL_STUB || symbol->function->range.start != symbol->range.start)
		return false;
	if (strncmp(symbol->name, name, length) == 0 &&
	    (!symbol->name[length] || symbol->name[length] == '.'))
		return true;
	/* Demangling is slow, and a plain name is there in the mangled one. */
	if (!strpbrk(name, "(<~ ") && !strstr(symbol->name, colon ? colon + 1 : name))
		return false;
	title = symbol_title(symbol);
	return strncmp(title, name, length) == 0 && (!title[length] || strchr("([", title[length]));
}

static int search_region(struct until *until, struct target *target, const struct region *region,
			 struct error *error)
{
	struct module *module = image_module(region->image, error);
	addr_t bias;
	int status = 0;

	if (!module || !elf_file_bias(module->binary, region->offset, region->range, &bias))
		return 0;
	array_for_each(symbol, &module_symbols(module)->all) {
		addr_t address = symbol->range.start + bias;

		if (status < 0 || !range_contains(region->range, address) ||
		    !has_name(symbol, until->function) || until_has_breakpoint(until, address))
			continue;
		until->was_found = true;
		status = array_push(&until->breakpoints, address)
				 ? order(target, 'Z', address, error)
				 : error_system(error, -ENOMEM, "cannot set a breakpoint");
	}
	return status;
}

static bool is_searched(const struct until *until, struct range range)
{
	array_for_each(searched, &until->searched)
		if (searched->start == range.start && searched->end == range.end)
			return true;
	return false;
}

int until_update(struct until *until, struct target *target, const struct code_map *map,
		 struct error *error)
{
	int status = 0;

	array_for_each(region, &map->regions) {
		if (status < 0 || !until->function || !region->image ||
		    is_searched(until, region->range))
			continue;
		status = array_push(&until->searched, region->range)
				 ? search_region(until, target, region, error)
				 : error_system(error, -ENOMEM, "cannot set a breakpoint");
	}
	return status;
}

int until_withdraw(struct until *until, struct target *target, struct range range,
		   struct error *error)
{
	int status = 0;

	for (size_t i = until->searched.count; i-- > 0;)
		if (range_overlaps(until->searched.items[i], range))
			array_swap_remove(&until->searched, i);
	for (size_t i = until->breakpoints.count; status == 0 && i-- > 0;) {
		if (range_contains(range, until->breakpoints.items[i])) {
			status = order(target, 'z', until->breakpoints.items[i], error);
			array_swap_remove(&until->breakpoints, i);
		}
	}
	return status;
}

void until_reset(struct until *until)
{
	array_free(&until->breakpoints);
	array_free(&until->searched);
}

bool until_has_breakpoint(const struct until *until, addr_t address)
{
	array_for_each(breakpoint, &until->breakpoints)
		if (*breakpoint == address)
			return true;
	return false;
}
