#include "client/decode/code.h"

#include <errno.h>

enum {
	LONGEST_BLOCK = 128 /* in instructions */
};

void code_free(struct code *code)
{
	struct block *block = code->blocks, *next;

	HASH_CLEAR(hh, code->blocks);
	for (; block; block = next) {
		next = block->hh.next;
		free(block);
	}
	for (size_t i = 0; i < code->regions.count; i++)
		stored_file_unmap(region_file(&code->map->regions.items[i]),
				  code->regions.items[i].file);
	array_free(&code->regions);
	memset(code, 0, sizeof(*code));
}

static int load_region(struct loaded_region *loaded, const struct region *region,
		       struct error *error)
{
	struct stored_file *file = region_file(region);

	*loaded = (struct loaded_region){ 0 };
	if (region->image && !(loaded->module = image_module(region->image, error)))
		return -EBADMSG;
	if (loaded->module &&
	    !elf_file_bias(loaded->module->binary, region->offset, region->range, &loaded->bias))
		loaded->module = NULL;
	return stored_file_map(file, &loaded->file, error);
}

int code_use(struct code *code, const struct code_map *map, struct error *error)
{
	if (code->map == map)
		return 0;
	code_free(code);
	code->map = map;
	if (!array_reserve(&code->regions, map->regions.count)) {
		code_free(code);
		return error_system(error, -ENOMEM, "cannot load the code");
	}
	array_for_each(region, &map->regions) {
		int status = load_region(&code->regions.items[code->regions.count], region, error);

		if (status < 0) {
			code_free(code);
			return status;
		}
		code->regions.count++;
	}
	return 0;
}

static const struct loaded_region *loaded_of(const struct code *code, const struct region *region)
{
	return &code->regions.items[region - code->map->regions.items];
}

/* `*room` is how far it is to the next symbol. */
static struct place place_in(const struct loaded_region *region, addr_t address, uint64_t *room)
{
	addr_t in_file = address - region->bias, end;
	struct place place = { .address = address };

	*room = UINT64_MAX;
	if (!region->module)
		return place;
	place.module = region->module->name;
	place.symbol = symbols_find(module_symbols(region->module), in_file, &end);
	place.offset = in_file - (place.symbol ? place.symbol->range.start : 0);
	place.source = module_source_at(region->module, in_file);
	*room = end - in_file;
	return place;
}

struct place code_place(const struct code *code, addr_t address)
{
	const struct region *region = code->map ? code_map_find(code->map, address) : NULL;
	uint64_t room;

	return region ? place_in(loaded_of(code, region), address, &room)
		      : (struct place){ .address = address };
}

/* Returns how many bytes there are from `address` on. A mapping can reach past its file's end. */
static size_t bytes_at(const struct code *code, addr_t address, const uint8_t **bytes)
{
	const struct region *region = code_map_find(code->map, address);
	uint64_t size, offset;

	if (!region)
		return 0;
	size = region_file(region)->size;
	if (__builtin_add_overflow(region_file_offset(region), address - region->range.start,
				   &offset) ||
	    offset >= size)
		return 0;
	*bytes = loaded_of(code, region)->file + offset;
	return MIN(size - offset, region->range.end - address);
}

/* An instruction can lie across two regions, so its bytes are gathered. */
static bool decode_at(const struct code *code, addr_t address, uint8_t *out, struct insn *insn)
{
	size_t size = 0, more;
	const uint8_t *bytes;

	while (size < INSN_MAX_SIZE && (more = bytes_at(code, address + size, &bytes)) > 0) {
		more = MIN(more, INSN_MAX_SIZE - size);
		memcpy(out + size, bytes, more);
		size += more;
	}
	return code->map->cpu->decode(out, size, address, insn);
}

static struct block *keep_block(const struct block *head, const struct block_insn *insns,
				const uint8_t *bytes)
{
	size_t table_size = head->count * sizeof(*insns),
	       size = insn_end(&head->last) - head->place.address;
	struct block *block = malloc(sizeof(*block) + table_size + size);

	if (!block)
		return NULL;
	*block = *head;
	memcpy(block->insns, insns, table_size);
	block->bytes = memcpy(&block->insns[block->count], bytes, size);
	return block;
}

static struct block *make_block(const struct code *code, const struct region *region, addr_t start)
{
	const struct loaded_region *loaded = loaded_of(code, region);
	uint8_t bytes[LONGEST_BLOCK * INSN_MAX_SIZE];
	struct block_insn insns[LONGEST_BLOCK];
	uint64_t room, offset = 0;
	struct block head = { .place = place_in(loaded, start, &room) };
	struct insn insn;

	room = MIN(room, region->range.end - start);
	while (head.count < LONGEST_BLOCK && offset < room && head.last.kind == INSN_PLAIN &&
	       decode_at(code, start + offset, bytes + offset, &insn)) {
		struct block_insn *next = &insns[head.count++];

		*next = (struct block_insn){ .offset = (uint16_t)offset };
		if (loaded->module)
			next->source =
				module_source_at(loaded->module, insn.address - loaded->bias);
		head.has_inlined_code |= next->source.inlined != NULL;
		head.last = insn;
		offset += insn.size;
	}
	return head.count > 0 ? keep_block(&head, insns, bytes) : NULL;
}

static struct block *find_or_make_block(struct code *code, addr_t address)
{
	const struct region *region;
	struct block *block;

	HASH_FIND(hh, code->blocks, &address, sizeof(address), block);
	if (block || !(region = code_map_find(code->map, address)) ||
	    !(block = make_block(code, region, address)))
		return block;
	HASH_ADD(hh, code->blocks, place.address, sizeof(address), block);
	if (HASH_ADDED(block))
		return block;
	free(block);
	return NULL;
}

const struct block *code_block(struct code *code, addr_t address)
{
	struct block **recent = &code->recent[(address ^ address >> 14) % COUNT_OF(code->recent)];

	if (!*recent || (*recent)->place.address != address)
		*recent = find_or_make_block(code, address);
	return *recent;
}
