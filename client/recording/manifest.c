#include "client/recording/manifest.h"

#include <string.h>

#include "client/recording/description.h"
#include "client/recording/hit_file.h"

static const char signature[] = "tracestub-recording";

static const char *const ending_names[] = {
	[ENDING_UNKNOWN] = "unknown",	  [ENDING_EXIT] = "exit",   [ENDING_SIGNAL] = "signal",
	[ENDING_INTERRUPT] = "interrupt", [ENDING_PLACE] = "until",
};

static const char *name_of(const struct stored_file *file)
{
	return file ? file->name : NULL;
}

static json_t *write_files(const struct folder *folder)
{
	json_t *files = json_array();

	for (const struct stored_file *file = folder->files; file; file = file->hh.next)
		json_push(&files,
			  json_pack("{ss sI sI}", "name", file->name, "size",
				    (json_int_t)file->size, "crc32", (json_int_t)file->checksum));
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

static json_t *write_map(const struct code_map *map)
{
	json_t *regions = json_array();

	array_for_each(region, &map->regions)
		json_push(&regions, write_region(region));
	return json_pack("{so ss so}", "program", json_text(map->program), "cpu", map->cpu->name,
			 "regions", regions);
}

static json_t *write_thread(const struct recorded_thread *thread)
{
	json_t *pieces = json_array();

	array_for_each(piece, &thread->pieces)
		json_push(&pieces,
			  json_pack("{ss sI so si s[II]}", "trace", piece->trace->name, "code_map",
				    (json_int_t)piece->map->index, "start",
				    json_address(piece->start), "execs", piece->execs, "hits",
				    (json_int_t)piece->first_hit, (json_int_t)piece->end_hit));
	return json_pack("{si so sb so}", "tid", thread->tid, "name", json_text(thread->name),
			 "cut_short", thread->is_cut_short, "pieces", pieces);
}

static json_t *write_ending(const struct ending *ending)
{
	return json_pack("{ss si si so so*}", "kind", ending_names[ending->kind], "value",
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

int manifest_write(struct recording *recording, struct error *error)
{
	json_t *images = json_array(), *maps = json_array(), *threads = json_array();

	array_for_each(image, &recording->images)
		json_push(&images, write_image(*image));
	array_for_each(map, &recording->maps)
		json_push(&maps, write_map(*map));
	array_for_each(thread, &recording->threads)
		json_push(&threads, write_thread(*thread));
	return description_write(
		&recording->folder, MANIFEST_NAME,
		json_pack("{ss si si ss so* sI sb so so so so so}", "type", signature, "version",
			  RECORDING_VERSION, "pid", recording->pid, "format",
			  recording_format_name(recording->format), "processor",
			  write_processor(&recording->processor), "lost_hits",
			  (json_int_t)recording->lost_hits, "probes_failed",
			  recording->has_failed_probes, "ending", write_ending(&recording->ending),
			  "threads", threads, "code_maps", maps, "images", images, "files",
			  write_files(&recording->folder)),
		error);
}

static bool read_file(struct description *in, json_t *item, void *context UNUSED)
{
	struct stored_file *file;
	json_int_t size, checksum;
	const char *name;

	if (!description_unpack(in, item, "a file's entry", "{ss sI sI}", "name", &name, "size",
				&size, "crc32", &checksum))
		return false;
	if (*name == '/' || strncmp(name, "../", 3) == 0 || strstr(name, "/../"))
		return description_fault(in, "%s is outside the recording", name);
	file = folder_list(&in->recording->folder, name);
	if (!file)
		return description_has_memory(in, false);
	file->size = (uint64_t)size;
	file->checksum = (uint32_t)checksum;
	in->status = stored_file_check_size(file, in->error);
	return in->status == 0;
}

static bool find_file(struct description *in, const char *name, struct stored_file **file)
{
	*file = name ? folder_find(&in->recording->folder, name) : NULL;
	return !name || *file || description_fault(in, "%s is not among the files", name);
}

static bool read_image(struct description *in, json_t *item, void *context UNUSED)
{
	const char *path, *binary, *debug = NULL, *supplement = NULL;
	struct image *image;

	if (!description_unpack(in, item, "an image", "{ss ss s?s s?s}", "path", &path, "binary",
				&binary, "debug", &debug, "supplement", &supplement))
		return false;
	if (!(image = recording_add_image(in->recording, path)))
		return description_has_memory(in, false);
	return find_file(in, binary, &image->binary) && find_file(in, debug, &image->debug) &&
	       find_file(in, supplement, &image->supplement);
}

static bool read_region(struct description *in, json_t *item, void *context)
{
	json_t *start, *end, *offset = NULL;
	struct code_map *map = context;
	struct region region = { 0 };
	const char *memory = NULL;
	json_int_t image = -1;

	if (!description_unpack(in, item, "a region", "{so so s?I s?o s?s}", "start", &start, "end",
				&end, "image", &image, "offset", &offset, "memory", &memory) ||
	    !description_address(in, start, &region.range.start) ||
	    !description_address(in, end, &region.range.end) ||
	    !description_address(in, offset, &region.offset) ||
	    !find_file(in, memory, &region.memory))
		return false;
	if ((uint64_t)image < in->recording->images.count)
		region.image = in->recording->images.items[image];
	else if (image != -1 || !memory)
		return description_fault(in, "a region has no image");
	return description_has_memory(in, array_push(&map->regions, region));
}

static bool read_map(struct description *in, json_t *item, void *context UNUSED)
{
	const char *program, *cpu;
	struct code_map *map;

	if (!description_unpack(in, item, "a code map", "{ss ss}", "program", &program, "cpu",
				&cpu))
		return false;
	if (!cpu_find(cpu))
		return description_fault(in, "this tracectl does not know the CPU %s", cpu);
	if (!(map = recording_add_map(in->recording, program, cpu_find(cpu))))
		return description_has_memory(in, false);
	return description_each(in, item, "regions", read_region, map) &&
	       description_finish_map(in, map);
}

static bool read_piece(struct description *in, json_t *item, void *context)
{
	struct recorded_thread *thread = context;
	struct piece piece;
	const char *trace;
	json_int_t map, first_hit = 0, end_hit = 0;
	json_t *start;

	if (!description_unpack(in, item, "a piece of trace", "{ss sI so si s?[II]}", "trace",
				&trace, "code_map", &map, "start", &start, "execs", &piece.execs,
				"hits", &first_hit, &end_hit) ||
	    !find_file(in, trace, &piece.trace) || !description_address(in, start, &piece.start))
		return false;
	if ((uint64_t)map >= in->recording->maps.count)
		return description_fault(in, "%s has no code map", trace);
	piece.first_hit = (uint64_t)first_hit;
	piece.end_hit = (uint64_t)end_hit;
	piece.map = in->recording->maps.items[map];
	return description_has_memory(in, array_push(&thread->pieces, piece));
}

static bool read_thread(struct description *in, json_t *item, void *context UNUSED)
{
	struct recorded_thread *thread;
	const char *name;
	pid_t tid;

	if (!description_unpack(in, item, "a thread", "{si ss}", "tid", &tid, "name", &name))
		return false;
	if (!(thread = recording_add_thread(in->recording, tid, name)))
		return description_has_memory(in, false);
	thread->is_cut_short = json_is_true(json_object_get(item, "cut_short"));
	return description_each(in, item, "pieces", read_piece, thread);
}

static bool read_ending(struct description *in, struct ending *ending)
{
	json_t *pc, *fault = NULL;
	const char *kind;

	if (!description_unpack(in, in->root, "the ending", "{s{ss si si so s?o}}", "ending",
				"kind", &kind, "value", &ending->value, "tid", &ending->tid, "pc",
				&pc, "fault", &fault))
		return false;
	for (size_t i = 0; i < COUNT_OF(ending_names); i++)
		if (strcmp(kind, ending_names[i]) == 0)
			ending->kind = i;
	ending->has_fault = fault != NULL;
	return description_address(in, pc, &ending->pc) &&
	       description_address(in, fault, &ending->fault);
}

static bool read_version(struct description *in)
{
	const char *type;
	int version;

	if (!description_unpack(in, in->root, "the heading", "{ss si}", "type", &type, "version",
				&version))
		return false;
	if (strcmp(type, signature) != 0)
		return description_fault(in, "its type is not %s", signature);
	return version == RECORDING_VERSION ||
	       description_fault(in, "it is of version %d, and this tracectl reads version %d",
				 version, RECORDING_VERSION);
}

static bool read_heading(struct description *in, struct recording *recording)
{
	struct processor *processor = &recording->processor;
	const char *format;

	if (!description_unpack(in, in->root, "the heading", "{si ss s?{si si si}}", "pid",
				&recording->pid, "format", &format, "processor", "family",
				&processor->family, "model", &processor->model, "stepping",
				&processor->stepping))
		return false;
	recording->lost_hits = (uint64_t)json_integer_value(json_object_get(in->root, "lost_hits"));
	recording->has_failed_probes = json_is_true(json_object_get(in->root, "probes_failed"));
	return recording_format_find(format, &recording->format) ||
	       description_fault(in, "%s is not a trace format", format);
}

int manifest_read(struct recording *recording, struct error *error)
{
	struct description in;

	if (description_open(&in, recording, MANIFEST_NAME, error) && read_version(&in) &&
	    read_heading(&in, recording) && read_ending(&in, &recording->ending) &&
	    description_each(&in, in.root, "files", read_file, NULL) &&
	    description_each(&in, in.root, "images", read_image, NULL) &&
	    description_each(&in, in.root, "code_maps", read_map, NULL))
		description_each(&in, in.root, "threads", read_thread, NULL);
	return description_close(&in) ?: hit_file_read(recording, error);
}
