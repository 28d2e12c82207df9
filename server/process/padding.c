#include "server/process/padding.h"

#include <elf.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/process/mappings.h"
#include "server/process/space.h"

enum {
	MAX_SEGMENTS = 64
};

struct search {
	addr_t address;
	addr_t header; /* where the file of `mapping` starts */
	struct mapping mapping;
};

struct segments {
	Elf64_Phdr items[MAX_SEGMENTS];
	size_t count;
};

static bool track_file(void *context, const struct mapping *mapping)
{
	struct search *search = context;

	if (strcmp(mapping->name, search->mapping.name) != 0)
		search->header = mapping->range.start;
	search->mapping = *mapping;
	return range_contains(mapping->range, search->address);
}

static bool read_wide_segments(struct space *space, addr_t address, struct segments *segments)
{
	Elf64_Ehdr header;

	if (space_read(space, address, &header, sizeof(header)) < 0)
		return false;
	segments->count = header.e_phnum;
	return segments->count <= MAX_SEGMENTS &&
	       space_read(space, address + header.e_phoff, segments->items,
			  segments->count * sizeof(Elf64_Phdr)) == 0;
}

static bool read_narrow_segments(struct space *space, addr_t address, struct segments *segments)
{
	Elf32_Phdr narrow[MAX_SEGMENTS];
	Elf32_Ehdr header;

	if (space_read(space, address, &header, sizeof(header)) < 0 ||
	    header.e_phnum > MAX_SEGMENTS ||
	    space_read(space, address + header.e_phoff, narrow, header.e_phnum * sizeof(*narrow)) <
		    0)
		return false;
	segments->count = header.e_phnum;
	for (size_t i = 0; i < segments->count; i++)
		segments->items[i] = (Elf64_Phdr){ .p_type = narrow[i].p_type,
						   .p_vaddr = narrow[i].p_vaddr,
						   .p_memsz = narrow[i].p_memsz };
	return true;
}

static bool read_segments(struct space *space, addr_t address, struct segments *segments)
{
	unsigned char identity[EI_NIDENT];

	if (space_read(space, address, identity, sizeof(identity)) < 0 ||
	    memcmp(identity, ELFMAG, SELFMAG) != 0)
		return false;
	return identity[EI_CLASS] == ELFCLASS64 ? read_wide_segments(space, address, segments)
						: read_narrow_segments(space, address, segments);
}

/* Where the last segment that reaches into the mapping ends. Loaded segments are in order. */
static addr_t end_of_contents(const struct segments *segments, const struct search *search,
			      addr_t page_size)
{
	addr_t bias = 0, end = UINT64_MAX;
	bool is_first = true;

	for (const Elf64_Phdr *each = segments->items; each < segments->items + segments->count;
	     each++) {
		struct range range;

		if (each->p_type != PT_LOAD)
			continue;
		if (is_first)
			bias = search->header - (each->p_vaddr & -page_size);
		is_first = false;
		range = range_at(bias + each->p_vaddr, each->p_memsz);
		if (range_overlaps(range, search->mapping.range))
			end = range.end;
	}
	return end;
}

bool padding_find(struct thread *thread, addr_t address, struct range *padding)
{
	struct search search = { .address = address };
	const struct mapping *mapping = &search.mapping;
	addr_t page_size = (addr_t)getpagesize();
	struct segments segments;

	if (mappings_search(thread->tid, track_file, &search) < 0 || mapping->name[0] != '/' ||
	    mapping->is_shared || mapping->protection != (PROT_READ | PROT_EXEC) ||
	    !read_segments(thread_space(thread), search.header, &segments))
		return false;
	*padding = (struct range){ end_of_contents(&segments, &search, page_size),
				   mapping->range.end };
	return address < padding->start && padding->start < padding->end &&
	       range_size(*padding) < page_size;
}
