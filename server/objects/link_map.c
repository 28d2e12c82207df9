#include "server/objects/link_map.h"

#include <errno.h>

#include "server/objects/loaded_elf.h"

enum {
	MAX_MODULES = 65536 /* the kernel's usual limit on mappings is lower */
};

int link_map_find_root(const struct program_view *view, addr_t *slot, addr_t *root)
{
	struct loaded_segment dynamic;
	struct dynamic_entry entry;
	int status = loaded_elf_find_segment(view, PT_DYNAMIC, &dynamic);

	if (status < 0)
		return status;
	if (!dynamic.address || !loaded_elf_find_dynamic(view, dynamic.address, DT_DEBUG, &entry))
		return -ENOENT;
	*slot = entry.slot;
	*root = entry.value;
	return 0;
}

bool link_map_read_namespace(const struct program_view *view, addr_t address,
			     struct link_namespace *space)
{
	enum {
		R_MAP = 1,
		R_NEXT = 5 /* in words; only from version 2 */
	};
	int32_t version;

	space->next = 0;
	return address && program_read(view, address, &version, sizeof(version)) && version >= 1 &&
	       program_read_words(view, address + (addr_t)R_MAP * view->pointer_size,
				  &space->first_module, 1) &&
	       (version < 2 ||
		program_read_words(view, address + (addr_t)R_NEXT * view->pointer_size,
				   &space->next, 1));
}

/* Each module must point back at the one before, so a loop can only close at the first. */
bool link_map_next(const struct program_view *view, struct link_walk *walk,
		   struct link_module *module)
{
	enum {
		L_ADDR,
		L_NAME,
		L_LD,
		L_NEXT,
		L_PREV,
		WORDS
	};
	uint64_t words[WORDS];

	if (!walk->next || walk->next == walk->first || walk->steps == MAX_MODULES ||
	    !program_read_words(view, walk->next, words, WORDS) || words[L_PREV] != walk->previous)
		return false;
	*module = (struct link_module){ walk->next, words[L_ADDR], words[L_NAME], words[L_LD] };
	if (walk->steps++ == 0)
		walk->first = module->address;
	walk->previous = module->address;
	walk->next = words[L_NEXT];
	return true;
}
