#include "client/recording/manifest.h"

#include <libdeflate.h>
#include <string.h>

#include "client/recording/description.h"

const char *const manifest_endings[] = {
	[ENDING_UNKNOWN] = "unknown",
	[ENDING_EXIT] = "exit",
	[ENDING_SIGNAL] = "signal",
	[ENDING_INTERRUPT] = "interrupt",
	[ENDING_PLACE] = "until",
	[ENDING_RUNNING] = "running",
	NULL,
};

const char *const manifest_failures[] = {
	[FAILURE_NONE] = "none", [FAILURE_FAULT] = "fault",   [FAILURE_KILLED] = "killed",
	[FAILURE_HUNG] = "hung", [FAILURE_STATUS] = "status", NULL,
};

const char *const manifest_faults[] = {
	[FAULT_NONE] = "none",
	[FAULT_SIGNAL] = "signal",
	[FAULT_ASSERT] = "assert",
	[FAULT_SANITIZER] = "sanitizer",
	[FAULT_EXCEPTION] = "exception",
	[FAULT_PANIC] = "panic",
	NULL,
};

const char *const manifest_losses[] = {
	[LOSS_NONE] = "none",
	[LOSS_KILLED] = "killed",
	[LOSS_NOT_RECORDED] = "not-recorded",
	[LOSS_UNFINISHED] = "unfinished",
	NULL,
};

const char *const manifest_untraced_reasons[] = {
	[UNTRACED_PRIVILEGED] = "privileged",
	[UNTRACED_DEBUGGED] = "debugged",
	NULL,
};

/* Most regions are in many maps, so each is written once, and a map lists their indexes. */
struct region_table {
	json_t *regions;
	struct listed_region {
		struct region region;
		json_t *index;
		UT_hash_handle hh;
	} * listed;
};

static int add_to_checksum(const char *text, size_t size, void *checksum)
{
	*(uint32_t *)checksum = libdeflate_crc32(*(uint32_t *)checksum, text, size);
	return 0;
}

uint32_t manifest_checksum(const json_t *root)
{
	uint32_t checksum = 0;

	json_dump_callback(root, add_to_checksum, &checksum, JSON_COMPACT | JSON_SORT_KEYS);
	return checksum;
}

static const char *name_of(const struct stored_file *file)
{
	return file ? file->name : NULL;
}

static json_t *write_files(const struct folder *folder)
{
	json_t *files = json_array();

	for (const struct stored_file *file = folder->files; file; file = file->hh.next)
		if (!file->is_unfinished)
			json_push(&files, json_pack("{ss sI sI}", "name", file->name, "size",
						    (json_int_t)file->size, "crc32",
						    (json_int_t)file->checksum));
	return files;
}

static json_t *write_image(const struct image *image)
{
	return json_pack("{so ss ss* ss*}", "path", json_text(image->path), "binary",
			 image->binary->name, "debug", name_of(image->debug), "supplement",
			 name_of(image->supplement));
}

static json_t *write_region(const struct region *region)
{
	const struct image *image = region->image;

	return json_pack("{so so so* so* ss*}", "start", json_address(region->range.start), "end",
			 json_address(region->range.end), "image",
			 image ? json_integer((json_int_t)image->index) : NULL, "offset",
			 image ? json_address(region->offset) : NULL, "memory",
			 name_of(region->memory));
}

static json_t *index_of_region(struct region_table *table, const struct region *region)
{
	struct listed_region *listed;

	HASH_FIND(hh, table->listed, region, sizeof(*region), listed);
	if (listed)
		return json_incref(listed->index);
	if (!(listed = calloc(1, sizeof(*listed))))
		return NULL;
	listed->region = *region;
	HASH_ADD(hh, table->listed, region, sizeof(*region), listed);
	if (!HASH_ADDED(listed)) {
		free(listed);
		return NULL;
	}
	listed->index = json_integer((json_int_t)json_array_size(table->regions));
	json_push(&table->regions, write_region(region));
	return json_incref(listed->index);
}

static json_t *write_map(struct region_table *table, const struct code_map *map)
{
	json_t *regions = json_array();

	array_for_each(region, &map->regions)
		json_push(&regions, index_of_region(table, region));
	return json_pack("{so ss so}", "program", json_text(map->program), "cpu", map->cpu->name,
			 "regions", regions);
}

static json_t *write_maps(const struct recording *recording, json_t **regions)
{
	struct region_table table = { .regions = json_array() };
	json_t *maps = json_array();

	array_for_each(map, &recording->maps)
		json_push(&maps, write_map(&table, *map));
	hash_drain(listed, table.listed) {
		json_decref(listed->index);
		free(listed);
	}
	*regions = table.regions;
	return maps;
}

static json_t *write_piece(const struct piece *piece)
{
	return json_pack("{ss sI so si s[II] ss* sI}", "trace", piece->trace->name, "code_map",
			 (json_int_t)piece->map->index, "start", json_address(piece->start),
			 "execs", piece->execs, "hits", (json_int_t)piece->first_hit,
			 (json_int_t)piece->end_hit, "times", name_of(piece->times), "instructions",
			 (json_int_t)piece->instructions);
}

static json_t *write_pieces(const piece_list *list)
{
	json_t *pieces = json_array();

	array_for_each(piece, list)
		json_push(&pieces, write_piece(piece));
	return pieces;
}

static json_t *write_fault(const struct recorded_thread *thread)
{
	const struct fault *fault = &thread->fault;

	if (fault->kind == FAULT_NONE)
		return NULL;
	return json_pack("{ss si so so* sb}", "kind", manifest_faults[fault->kind], "signal",
			 fault->signal, "pc", json_address(fault->pc), "address",
			 fault->has_address ? json_address(fault->address) : NULL, "main",
			 thread->process->faulting_thread == thread);
}

static json_t *write_blocked_call(const struct blocked_call *call)
{
	json_t *arguments;

	if (!call->is_blocked)
		return NULL;
	arguments = json_array();
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		json_push(&arguments, json_address(call->arguments[i]));
	return json_pack("{si so so}", "number", call->number, "name", json_text(call->name),
			 "arguments", arguments);
}

static json_t *write_thread(const struct recorded_thread *thread)
{
	bool is_cut_short = thread->loss != LOSS_NONE;

	return json_pack(
		"{sI si so sb ss* so so* so* so*}", "process", (json_int_t)thread->process->index,
		"tid", thread->tid, "name", json_text(thread->name), "cut_short", is_cut_short,
		"loss", is_cut_short ? manifest_losses[thread->loss] : NULL, "pieces",
		write_pieces(&thread->pieces), "later_pieces",
		thread->later_pieces.count > 0 ? write_pieces(&thread->later_pieces) : NULL,
		"fault", write_fault(thread), "blocked", write_blocked_call(&thread->blocked));
}

static json_t *write_ending(const struct ending *ending)
{
	return json_pack("{ss si si so so*}", "kind", manifest_endings[ending->kind], "value",
			 ending->value, "tid", ending->tid, "pc", json_address(ending->pc), "fault",
			 ending->has_fault ? json_address(ending->fault) : NULL);
}

static json_t *write_processor(const struct processor *processor)
{
	if (!processor->family)
		return NULL;
	return json_pack("{si si si}", "family", processor->family, "model", processor->model,
			 "stepping", processor->stepping);
}

static json_t *write_replay(const struct saved_history *replay)
{
	json_t *images;

	if (!replay->file)
		return NULL;
	images = json_array();
	array_for_each(image, &replay->images)
		json_push(&images, json_integer((json_int_t)(*image)->index));
	return json_pack("{ss so sI sI sI so*}", "file", replay->file->name, "images", images,
			 "first", (json_int_t)replay->first, "opening", (json_int_t)replay->opening,
			 "last", (json_int_t)replay->last, "notice",
			 replay->notice ? json_text(replay->notice) : NULL);
}

static json_t *write_process(const struct recorded_process *process)
{
	const struct code_map *map = process->snapshot_map;
	json_t *command = json_array();

	array_for_each(word, &process->command)
		json_push(&command, json_text(*word));
	return json_pack(
		"{si si so so ss sI ss* so* so*}", "pid", process->pid, "parent", process->parent,
		"command", command, "ending", write_ending(&process->ending), "failure",
		manifest_failures[process->failure], "dropped_threads",
		(json_int_t)process->dropped_threads, "snapshot", name_of(process->snapshot),
		"snapshot_map", map ? json_integer((json_int_t)map->index) : NULL, "replay",
		write_replay(&process->replay));
}

static json_t *write_untraced(const struct untraced_process *process)
{
	return json_pack("{si so ss}", "pid", process->pid, "program", json_text(process->program),
			 "reason", manifest_untraced_reasons[process->reason]);
}

static json_t *write_heading(const struct recording *recording)
{
	const struct recorded_process *root = recording_root(recording);

	return json_pack("{ss si si so ss so* sb sI sb sI sI}", "type", MANIFEST_TYPE, "version",
			 RECORDING_VERSION, "pid", root->pid, "ending", write_ending(&root->ending),
			 "format", recording_format_name(recording->format), "processor",
			 write_processor(&recording->processor), "unfinished",
			 recording->is_unfinished, "lost_hits", (json_int_t)recording->lost_hits,
			 "probes_failed", recording->has_failed_probes, "other_processes",
			 (json_int_t)recording->other_processes, "dropped_processes",
			 (json_int_t)recording->dropped_processes);
}

static json_t *write_lists(const struct recording *recording)
{
	json_t *images = json_array(), *threads = json_array(), *processes = json_array(),
	       *untraced = json_array(), *regions, *maps = write_maps(recording, &regions);

	array_for_each(image, &recording->images)
		json_push(&images, write_image(*image));
	array_for_each(thread, &recording->threads)
		json_push(&threads, write_thread(*thread));
	array_for_each(process, &recording->processes)
		json_push(&processes, write_process(*process));
	array_for_each(process, &recording->untraced)
		json_push(&untraced, write_untraced(process));
	return json_pack("{so so so so so so so}", "processes", processes, "untraced", untraced,
			 "threads", threads, "code_maps", maps, "regions", regions, "images",
			 images, "files", write_files(&recording->folder));
}

int manifest_write(struct recording *recording, struct error *error)
{
	json_t *root = write_heading(recording);

	if (json_object_update_new(root, write_lists(recording)) < 0 ||
	    json_object_set_new(root, "crc32", json_integer(manifest_checksum(root))) < 0) {
		json_decref(root);
		return error_no_memory(error);
	}
	return description_write(&recording->folder, MANIFEST_NAME, root, error);
}
