#include "server/objects/loaded_elf.h"

#include <errno.h>
#include <string.h>

#include "base/segment.h"
#include "server/objects/auxv.h"

enum {
	MAX_DYNAMIC_ENTRIES = 16384,
	DYNAMIC_ENTRIES_PER_READ = 64,
	MAX_HASH_CHAIN = 1024,
	MAX_SYMBOL_NAME = 128,
};

static bool is_wide(const struct program_view *view)
{
	return view->pointer_size == sizeof(Elf64_Addr);
}

static int read_segment_table(const struct program_view *view, addr_t *address,
			      struct segment_table *table)
{
	struct buffer auxv = { 0 };
	int status = auxv_of_view(view, &auxv);

	*address = auxv_find(&auxv, view->pointer_size, AT_PHDR);
	table->is_wide = is_wide(view);
	table->count = MIN(auxv_find(&auxv, view->pointer_size, AT_PHNUM), MAX_SEGMENTS);
	buffer_free(&auxv);
	if (status == 0 && !program_read(view, *address, table->wide, segment_table_size(table)))
		return -EIO;
	return status;
}

static bool pick_segment(const struct segment_table *table, uint32_t type, Elf64_Phdr *segment)
{
	for (size_t i = 0; i < table->count; i++) {
		*segment = segment_at(table, i);
		if (segment->p_type == type)
			return true;
	}
	return false;
}

int loaded_elf_find_segment(const struct program_view *view, uint32_t type,
			    struct loaded_segment *segment)
{
	struct segment_table table = { 0 };
	Elf64_Phdr found, headers;
	addr_t table_address;
	int status = read_segment_table(view, &table_address, &table);

	if (status < 0)
		return status;
	if (!pick_segment(&table, type, &found))
		return -ENOENT;
	*segment = (struct loaded_segment){ .link_address = found.p_vaddr,
					    .size = found.p_memsz,
					    .alignment = found.p_align };
	if (pick_segment(&table, PT_PHDR, &headers))
		segment->address = found.p_vaddr + (table_address - headers.p_vaddr);
	return 0;
}

bool loaded_elf_library_has_segment(const struct program_view *view, addr_t base, uint32_t type)
{
	struct segment_table table = { .is_wide = is_wide(view) };
	Elf64_Phdr found;
	union {
		Elf32_Ehdr narrow;
		Elf64_Ehdr wide;
	} header;

	if (!program_read(view, base, &header, sizeof(header)) ||
	    memcmp(header.wide.e_ident, ELFMAG, SELFMAG) != 0)
		return false;
	table.count =
		MIN(table.is_wide ? header.wide.e_phnum : header.narrow.e_phnum, MAX_SEGMENTS);
	return program_read(view,
			    base + (table.is_wide ? header.wide.e_phoff : header.narrow.e_phoff),
			    table.wide, segment_table_size(&table)) &&
	       pick_segment(&table, type, &found);
}

bool loaded_elf_find_dynamic(const struct program_view *view, addr_t dynamic, uint64_t tag,
			     struct dynamic_entry *entry)
{
	size_t word = view->pointer_size, entry_size = 2 * word;
	uint64_t raw[2 * DYNAMIC_ENTRIES_PER_READ];

	for (size_t seen = 0; seen < MAX_DYNAMIC_ENTRIES;) {
		ssize_t size = view->read(view->context, dynamic + seen * entry_size, raw,
					  DYNAMIC_ENTRIES_PER_READ * entry_size);

		if (size < (ssize_t)entry_size)
			return false;
		for (size_t i = 0; i < (size_t)size / entry_size; i++, seen++) {
			uint64_t found = program_word(view->pointer_size, raw, 2 * i);

			entry->slot = dynamic + seen * entry_size + word;
			entry->value = program_word(view->pointer_size, raw, 2 * i + 1);
			if (found == tag || found == DT_NULL)
				return found == tag;
		}
	}
	return false;
}

/* Some loaders relocate the addresses in a dynamic section, and some leave them. */
static addr_t find_table(const struct program_view *view, addr_t dynamic, addr_t bias, uint64_t tag)
{
	struct dynamic_entry entry;

	if (!loaded_elf_find_dynamic(view, dynamic, tag, &entry))
		return 0;
	return entry.value < bias ? entry.value + bias : entry.value;
}

bool loaded_elf_open_symbols(const struct program_view *view, addr_t dynamic, addr_t bias,
			     struct loaded_symbols *symbols)
{
	*symbols = (struct loaded_symbols){
		.bias = bias,
		.hash = find_table(view, dynamic, bias, DT_GNU_HASH),
		.table = find_table(view, dynamic, bias, DT_SYMTAB),
		.names = find_table(view, dynamic, bias, DT_STRTAB),
	};
	return symbols->hash && symbols->table && symbols->names;
}

static uint32_t gnu_hash(const char *name)
{
	uint32_t hash = 5381;

	for (; *name; name++)
		hash = hash * 33 + (unsigned char)*name;
	return hash;
}

/* Zero unless symbol number `index` has that name. */
static addr_t match_symbol(const struct program_view *view, const struct loaded_symbols *symbols,
			   uint32_t index, const char *name)
{
	size_t size = is_wide(view) ? sizeof(Elf64_Sym) : sizeof(Elf32_Sym);
	char found[MAX_SYMBOL_NAME];
	union {
		Elf32_Sym narrow;
		Elf64_Sym wide;
	} symbol;

	if (!program_read(view, symbols->table + (addr_t)index * size, &symbol, size) ||
	    !program_read_string(view, symbols->names + symbol.narrow.st_name, found,
				 sizeof(found)) ||
	    strcmp(found, name) != 0)
		return 0;
	return symbols->bias + (is_wide(view) ? symbol.wide.st_value : symbol.narrow.st_value);
}

static bool read_element(const struct program_view *view, addr_t array, uint64_t index,
			 uint32_t *value)
{
	return program_read(view, array + index * sizeof(*value), value, sizeof(*value));
}

/*
 * The table is a header, a Bloom filter, the first symbol of each bucket, and then each symbol's
 * hash, whose lowest bit marks the end of a bucket.
 */
addr_t loaded_elf_find_symbol(const struct program_view *view, const struct loaded_symbols *symbols,
			      const char *name)
{
	struct {
		uint32_t bucket_count, first_symbol, filter_words, filter_shift;
	} header;
	uint32_t hash = gnu_hash(name), index, stored = 0;
	addr_t buckets, address = 0;

	if (!program_read(view, symbols->hash, &header, sizeof(header)) || header.bucket_count == 0)
		return 0;
	buckets = symbols->hash + sizeof(header) + (addr_t)header.filter_words * view->pointer_size;
	if (!read_element(view, buckets, hash % header.bucket_count, &index) ||
	    index < header.first_symbol)
		return 0;
	for (int steps = 0; !address && !(stored & 1) && steps < MAX_HASH_CHAIN; steps++, index++) {
		if (!read_element(view, buckets,
				  (uint64_t)header.bucket_count + index - header.first_symbol,
				  &stored))
			return 0;
		if ((stored | 1) == (hash | 1))
			address = match_symbol(view, symbols, index, name);
	}
	return address;
}
