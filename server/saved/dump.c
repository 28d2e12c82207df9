#include "server/saved/dump.h"

#include <sys/mman.h>
#include <unistd.h>
#include <xxhash.h>

#include "server/history/page.h"
#include "server/ptrace/pagemap.h"

enum {
	READ_AT_ONCE = 64 * PAGE_BYTES,
	LARGEST_SMALL_MAPPING = 64 << 10, /* by its private pages */
	MOST_SMALL_MAPPINGS = 1 << 20,	  /* in bytes */
	LARGEST_SCAN = 64 << 20,	  /* of a mapping that may be small */
};

struct stored_page {
	XXH128_hash_t hash;
	uint64_t stored_at;
	UT_hash_handle hh;
};

struct walk {
	struct dump *dump;
	const struct dump_source *source;
	struct saved_state *state;
	uint64_t small_size;
	int status;
};

/* Whether a loader would have these bytes there anyway. */
static bool is_implied(const struct walk *walk, addr_t address, const uint8_t *page)
{
	const struct placement *placement = STATE_ITEM_AT(&walk->state->files, address);
	uint8_t implied[PAGE_BYTES] = { 0 };

	if (placement &&
	    pread(held_file_at(walk->source->files, placement->file)->fd, implied, sizeof(implied),
		  (off_t)(placement->offset + address - placement->range.start)) < 0)
		return false;
	return memcmp(page, implied, sizeof(implied)) == 0;
}

static struct stored_page *store_page(struct dump *dump, const uint8_t *bytes)
{
	XXH128_hash_t hash = XXH3_128bits(bytes, PAGE_BYTES);
	struct stored_page *page;

	HASH_FIND_BYHASHVALUE(hh, dump->pages, &hash, sizeof(hash), (unsigned)hash.low64, page);
	if (page || !(page = malloc(sizeof(*page))))
		return page;
	*page = (struct stored_page){ hash, .stored_at = dump->stream.size };
	HASH_ADD_BYHASHVALUE(hh, dump->pages, hash, sizeof(hash), (unsigned)hash.low64, page);
	if (!HASH_ADDED(page)) {
		free(page);
		return NULL;
	}
	stream_put(&dump->stream, bytes, PAGE_BYTES);
	return page;
}

static void add_page(struct walk *walk, addr_t address, const uint8_t *bytes)
{
	const struct stored_page *page = store_page(walk->dump, bytes);
	size_t count = walk->state->runs.count;
	struct page_run *last = count > 0 ? &walk->state->runs.items[count - 1] : NULL;

	if (page && last && last->range.end == address &&
	    last->stored_at + range_size(last->range) == page->stored_at)
		last->range.end += PAGE_BYTES;
	else if (!page ||
		 !array_push(&walk->state->runs,
			     (struct page_run){ range_at(address, PAGE_BYTES), page->stored_at }))
		walk->status = -ENOMEM;
}

/* A page that cannot be read is past the end of its file. */
static void add_pages(struct walk *walk, struct range range, bool may_be_implied)
{
	const struct memory_source *memory = &walk->source->memory;
	uint8_t bytes[READ_AT_ONCE];

	while (range.start < range.end && walk->status == 0) {
		size_t size = memory->read(memory->context, range.start, bytes,
					   MIN(range_size(range), sizeof(bytes)));

		for (size_t at = 0; at + PAGE_BYTES <= size; at += PAGE_BYTES)
			if (!may_be_implied || !is_implied(walk, range.start + at, bytes + at))
				add_page(walk, range.start + at, bytes + at);
		walk->dump->read_size += size;
		range.start += MAX(size - size % PAGE_BYTES, (size_t)PAGE_BYTES);
	}
}

/* The pages that may differ from what a loader would put there. */
static int list_pages(const struct walk *walk, const struct mapping *mapping, range_list *pages)
{
	if (strncmp(mapping->name, "[vvar", strlen("[vvar")) == 0)
		return 0;
	if (strcmp(mapping->name, "[vdso]") == 0 ||
	    (mapping->inode && (mapping->protection & PROT_READ) &&
	     !STATE_ITEM_AT(&walk->state->files, mapping->range.start)))
		return ranges_add(pages, mapping->range) ? 0 : -ENOMEM;
	return pagemap_list_private(walk->source->pid, mapping->range, pages);
}

static bool is_small(struct walk *walk, const range_list *pages)
{
	uint64_t size = 0;

	array_for_each(range, pages)
		size += range_size(*range);
	if (size > LARGEST_SMALL_MAPPING || walk->small_size + size > MOST_SMALL_MAPPINGS)
		return false;
	walk->small_size += size;
	return true;
}

static void omit(struct walk *walk, const struct mapping *mapping)
{
	if (!ranges_add(&walk->state->omitted, mapping->range))
		walk->status = -ENOMEM;
	array_for_each(wanted, walk->source->wanted)
		if (range_overlaps(*wanted, mapping->range))
			add_pages(walk, range_intersection(*wanted, mapping->range), false);
}

static void add_contents(struct walk *walk, const struct mapping *mapping)
{
	const struct dump_source *source = walk->source;
	range_list pages = { 0 };

	if (source->wanted && ranges_overlap(source->volatile_ranges, mapping->range)) {
		walk->status = ranges_add(&walk->state->omitted, mapping->range) ? 0 : -ENOMEM;
		return;
	}
	if (source->wanted && range_size(mapping->range) > LARGEST_SCAN &&
	    !STATE_ITEM_AT(&walk->state->files, mapping->range.start)) {
		omit(walk, mapping);
		return;
	}
	walk->status = list_pages(walk, mapping, &pages);
	if (source->wanted && !is_small(walk, &pages))
		omit(walk, mapping);
	else
		array_for_each(range, &pages)
			add_pages(walk, *range, true);
	array_free(&pages);
}

static bool visit_mapping(void *context, const struct mapping *mapping)
{
	struct walk *walk = context;

	if (range_overlaps(mapping->range, walk->source->unwanted) ||
	    strcmp(mapping->name, "[vsyscall]") == 0)
		return false;
	if (array_push(&walk->state->mappings,
		       (struct saved_mapping){ mapping->range, mapping->protection,
					       strcmp(mapping->name, "[stack]") == 0 }))
		add_contents(walk, mapping);
	else
		walk->status = -ENOMEM;
	return walk->status < 0;
}

int dump_memory(struct dump *dump, const struct dump_source *source, struct saved_state *state)
{
	struct walk walk = { dump, source, state, 0, 0 };
	int status = mappings_search(source->pid, visit_mapping, &walk);

	if (status == -ENOENT && state->mappings.count > 0)
		return dump->stream.status;
	return walk.status ?: status;
}

void dump_free(struct dump *dump)
{
	stream_writer_free(&dump->stream);
	hash_drain(page, dump->pages)
		free(page);
	dump->read_size = 0;
}
