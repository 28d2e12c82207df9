#include "client/capture/stack_code.h"

#include <sys/mman.h>

#include "client/recording/retention.h"

struct stack_code {
	struct followed_process *process;
	struct code_map *map;
	mapping_list mappings; /* the executable ones; each loses its protection once visited */
	struct error *error;
	int status;
};

/* `protection` is left non-zero only for code. */
static bool list_mappings(struct stack_code *code, const struct snapshot *snapshot)
{
	bool has_memory = snapshot_list_mappings(snapshot, &code->mappings);

	array_for_each(line, &code->mappings)
		line->protection &= PROT_EXEC;
	return has_memory;
}

static bool has_name_of(const struct image *image, const struct maps_line *line)
{
	struct scanner name = line->name;

	return scan_literal(&name, image->path) &&
	       (scan_end(&name) || scan_equals(&name, " (deleted)"));
}

static bool is_image_of(const struct region *region, const struct maps_line *line)
{
	return region->image && range_overlaps(region->range, line->range) &&
	       region->range.start - region->offset == line->range.start - line->offset &&
	       has_name_of(region->image, line);
}

/* The stub held open the files whose code ran, so their images are right even if replaced. */
static struct image *find_in_histories(const struct followed_process *process,
				       const struct maps_line *line)
{
	for (const struct followed_thread *thread = process->threads; thread;
	     thread = thread->hh.next) {
		const piece_list *pieces = &thread->recorded->pieces;

		if (pieces->count > 0)
			array_for_each(region, &pieces->items[pieces->count - 1].map->regions)
				if (is_image_of(region, line))
					return region->image;
	}
	for (size_t i = process->recorded->replay.images.count; i-- > 0;)
		if (has_name_of(process->recorded->replay.images.items[i], line))
			return process->recorded->replay.images.items[i];
	return NULL;
}

static int insert_region(struct stack_code *code, struct region region)
{
	struct code_map *map = code->map;
	size_t index =
		array_lower_bound(&map->regions, other, other->range.start < region.range.start);

	if (!array_reserve(&map->regions, 1))
		return error_no_memory(code->error);
	memmove(map->regions.items + index + 1, map->regions.items + index,
		(map->regions.count++ - index) * sizeof(region));
	map->regions.items[index] = region;
	return 0;
}

static int visit(struct stack_code *code, struct maps_line *line)
{
	struct region region = { line->range, find_in_histories(code->process, line), line->offset,
				 NULL };
	int status = region.image
			     ? 0
			     : image_fetch_mapped(code->process->code.fetcher, code->map->program,
						  line, &region.image, code->error);

	line->protection = 0;
	return status == 0 && region.image ? insert_region(code, region) : status;
}

static const struct region *find_region(void *context, addr_t address)
{
	struct stack_code *code = context;
	size_t index = array_lower_bound(&code->mappings, line, line->range.end <= address);
	struct maps_line *line = index < code->mappings.count ? &code->mappings.items[index] : NULL;

	if (code->status == 0 && line && line->protection && range_contains(line->range, address))
		code->status = visit(code, line);
	return code_map_find(code->map, address);
}

int stack_code_store_snapshot(struct followed_process *process, const char *program,
			      struct error *error)
{
	const struct snapshot *snapshot = snapshot_draft_state(process->draft);
	struct stack_code code = { process,
				   recording_add_map(process->recording, program, snapshot->cpu),
				   .error = error };
	struct recorded_process *recorded = process->recorded;
	addr_t entry;

	if (!code.map)
		return error_no_memory(error);
	code.map->users = 1;
	if (!list_mappings(&code, snapshot))
		code.status = error_no_memory(error);
	if (snapshot_auxv_value(snapshot, AT_ENTRY, &entry))
		find_region(&code, entry);
	if (code.status == 0) {
		int status = snapshot_store(process->draft, find_region, &code, &recorded->snapshot,
					    error);

		code.status = status ?: code.status;
	}
	if (recorded->snapshot)
		recorded->snapshot_map = code.map;
	else
		retention_release_map(process->recording, code.map);
	array_free(&code.mappings);
	return code.status;
}
