#include <string.h>

#include "client/recording/description.h"
#include "client/recording/hit_file.h"
#include "client/recording/manifest.h"
#include "protocol/signals.h"

/* What the items of the file's lists are read with. */
struct reader {
	int version;
	ARRAY(struct region) regions;
};

/* Returns its index in `words`. An unknown word is a fault, and gives zero. */
static int find_word(struct description *in, const char *const *words, const char *word)
{
	for (int i = 0; words[i]; i++)
		if (strcmp(word, words[i]) == 0)
			return i;
	return description_fault(in, "it has the unknown word \"%s\"", word);
}

static bool find_map(struct description *in, json_int_t index, const char *user,
		     struct code_map **map)
{
	if ((uint64_t)index >= in->recording->maps.count)
		return description_fault(in, "%s has no code map", user);
	*map = in->recording->maps.items[index];
	return true;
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
	struct reader *reader = context;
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
	return description_has_memory(in, array_push(&reader->regions, region));
}

/* Version 1 has each region in place, and later ones have its index. */
static bool read_regions_of_map(struct description *in, json_t *items, struct reader *reader,
				struct code_map *map)
{
	for (size_t i = 0; i < json_array_size(items); i++) {
		json_t *item = json_array_get(items, i);
		uint64_t index = json_is_integer(item) ? (uint64_t)json_integer_value(item)
						       : reader->regions.count;

		if (reader->version == 1 && !read_region(in, item, reader))
			return false;
		if (index >= reader->regions.count)
			return description_fault(in, "a code map has a region that is not listed");
		if (!array_push(&map->regions, reader->regions.items[index]))
			return description_has_memory(in, false);
	}
	return json_is_array(items) || description_fault(in, "the list of regions is missing");
}

static bool read_map(struct description *in, json_t *item, void *reader)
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
	return read_regions_of_map(in, json_object_get(item, "regions"), reader, map) &&
	       description_finish_map(in, map);
}

static bool read_piece(struct description *in, json_t *item, void *context)
{
	piece_list *pieces = context;
	struct piece piece = { 0 };
	const char *trace, *times = NULL;
	json_int_t map, first_hit = 0, end_hit = 0, instructions = 0;
	json_t *start;

	if (!description_unpack(in, item, "a piece of trace", "{ss sI so si s?[II] s?s s?I}",
				"trace", &trace, "code_map", &map, "start", &start, "execs",
				&piece.execs, "hits", &first_hit, &end_hit, "times", &times,
				"instructions", &instructions) ||
	    !find_file(in, times, &piece.times) || !find_file(in, trace, &piece.trace) ||
	    !description_address(in, start, &piece.start))
		return false;
	if (piece.trace->users++ > 0)
		return description_fault(in, "%s is in two pieces", trace);
	piece.instructions = (uint64_t)instructions;
	piece.first_hit = (uint64_t)first_hit;
	piece.end_hit = (uint64_t)end_hit;
	return find_map(in, map, trace, &piece.map) &&
	       description_has_memory(in, array_push(pieces, piece));
}

static bool read_fault(struct description *in, json_t *item, struct recorded_thread *thread)
{
	struct fault *fault = &thread->fault;
	json_t *pc, *address = NULL;
	const char *kind;
	int is_main;

	if (!description_unpack(in, item, "a fault", "{ss si so s?o sb}", "kind", &kind, "signal",
				&fault->signal, "pc", &pc, "address", &address, "main", &is_main))
		return false;
	fault->kind = find_word(in, manifest_faults, kind);
	fault->has_address = address != NULL;
	if (is_main)
		thread->process->faulting_thread = thread;
	return description_address(in, pc, &fault->pc) &&
	       description_address(in, address, &fault->address);
}

static bool read_blocked_call(struct description *in, json_t *item, struct blocked_call *call)
{
	json_t *arguments;
	const char *name;

	if (!description_unpack(in, item, "a system call", "{si ss so}", "number", &call->number,
				"name", &name, "arguments", &arguments))
		return false;
	call->is_blocked = true;
	snprintf(call->name, sizeof(call->name), "%s", name);
	for (size_t i = 0; i < SYSCALL_ARGUMENTS; i++)
		if (!description_address(in, json_array_get(arguments, i), &call->arguments[i]))
			return false;
	return true;
}

/* Version 1 calls every missing trace "cut short", whatever the reason. */
static enum trace_loss infer_loss(const struct recorded_thread *thread)
{
	const struct ending *ending = &thread->process->ending;

	return ending->kind == ENDING_SIGNAL && ending->value == SIGKILL ? LOSS_KILLED
									 : LOSS_NOT_RECORDED;
}

static bool read_thread(struct description *in, json_t *item, void *context UNUSED)
{
	json_t *fault = NULL, *blocked = NULL;
	const char *name, *loss = NULL;
	struct recorded_thread *thread;
	json_int_t process = 0;
	pid_t tid;

	if (!description_unpack(in, item, "a thread", "{s?I si ss s?s s?o s?o}", "process",
				&process, "tid", &tid, "name", &name, "loss", &loss, "fault",
				&fault, "blocked", &blocked))
		return false;
	if ((uint64_t)process >= in->recording->processes.count)
		return description_fault(in, "thread %d has no process", tid);
	thread = recording_add_thread(in->recording, in->recording->processes.items[process], tid,
				      name);
	if (!thread)
		return description_has_memory(in, false);
	if (json_is_true(json_object_get(item, "cut_short")))
		thread->loss = loss ? (enum trace_loss)find_word(in, manifest_losses, loss)
				    : infer_loss(thread);
	return description_each(in, item, "pieces", read_piece, &thread->pieces) &&
	       (!json_object_get(item, "later_pieces") ||
		description_each(in, item, "later_pieces", read_piece, &thread->later_pieces)) &&
	       (!fault || read_fault(in, fault, thread)) &&
	       (!blocked || read_blocked_call(in, blocked, &thread->blocked));
}

static bool read_ending(struct description *in, json_t *item, struct ending *ending)
{
	json_t *pc, *fault = NULL;
	const char *kind;

	if (!description_unpack(in, item, "the ending", "{s{ss si si so s?o}}", "ending", "kind",
				&kind, "value", &ending->value, "tid", &ending->tid, "pc", &pc,
				"fault", &fault))
		return false;
	ending->kind = find_word(in, manifest_endings, kind);
	ending->has_fault = fault != NULL;
	return description_address(in, pc, &ending->pc) &&
	       description_address(in, fault, &ending->fault);
}

static bool read_word(struct description *in, json_t *item, void *command)
{
	return json_is_string(item)
		       ? description_has_memory(in,
						command_line_add(command, json_string_value(item)))
		       : description_fault(in, "a command line is damaged");
}

static bool read_replay_image(struct description *in, json_t *item, void *context)
{
	struct saved_history *replay = context;
	uint64_t index = (uint64_t)json_integer_value(item);

	if (!json_is_integer(item) || index >= in->recording->images.count)
		return description_fault(in, "a replay has an image that is not listed");
	return description_has_memory(
		in, array_push(&replay->images, in->recording->images.items[index]));
}

static bool read_replay(struct description *in, json_t *item, struct saved_history *replay)
{
	const char *file, *notice = NULL;
	json_int_t first, opening, last;

	if (!item)
		return true;
	if (!description_unpack(in, item, "a replay", "{ss sI sI sI s?s}", "file", &file, "first",
				&first, "opening", &opening, "last", &last, "notice", &notice))
		return false;
	*replay = (struct saved_history){ .first = (uint64_t)first,
					  .opening = (uint64_t)opening,
					  .last = (uint64_t)last,
					  .notice = notice ? strdup(notice) : NULL };
	return find_file(in, file, &replay->file) &&
	       description_each(in, item, "images", read_replay_image, replay);
}

/* In version 1 the heading stands for the one process. */
static bool read_process(struct description *in, json_t *item, void *context UNUSED)
{
	struct recorded_process *process = recording_add_process(in->recording, 0);
	const char *failure = "none", *snapshot = NULL;
	json_int_t dropped = 0, map = -1;

	if (!process)
		return description_has_memory(in, false);
	if (!description_unpack(in, item, "a process", "{si s?i s?s s?I s?s s?I}", "pid",
				&process->pid, "parent", &process->parent, "failure", &failure,
				"dropped_threads", &dropped, "snapshot", &snapshot, "snapshot_map",
				&map))
		return false;
	process->failure = find_word(in, manifest_failures, failure);
	process->dropped_threads = (uint64_t)dropped;
	return read_ending(in, item, &process->ending) &&
	       read_replay(in, json_object_get(item, "replay"), &process->replay) &&
	       find_file(in, snapshot, &process->snapshot) &&
	       (!snapshot || find_map(in, map, snapshot, &process->snapshot_map)) &&
	       (item == in->root ||
		description_each(in, item, "command", read_word, &process->command));
}

static bool read_untraced(struct description *in, json_t *item, void *context UNUSED)
{
	const char *program, *reason;
	pid_t pid;

	return description_unpack(in, item, "an untraced process", "{si ss ss}", "pid", &pid,
				  "program", &program, "reason", &reason) &&
	       description_has_memory(
		       in,
		       recording_add_untraced(in->recording, pid, program,
					      find_word(in, manifest_untraced_reasons, reason)));
}

static bool check_checksum(struct description *in, int version)
{
	json_t *stated = json_object_get(in->root, "crc32");
	json_int_t checksum = json_is_integer(stated) ? json_integer_value(stated) : -1;

	if (version == 1 && !stated)
		return true;
	json_object_del(in->root, "crc32");
	return checksum == manifest_checksum(in->root) ||
	       description_fault(in,
				 "it was edited or damaged, and fails the checksum of version 2");
}

static bool read_version(struct description *in, int *version)
{
	const char *type;

	if (!description_unpack(in, in->root, "the heading", "{ss si}", "type", &type, "version",
				version))
		return false;
	if (strcmp(type, MANIFEST_TYPE) != 0)
		return description_fault(in, "its type is not " MANIFEST_TYPE);
	if (*version < 1 || *version > RECORDING_VERSION)
		return description_fault(
			in, "it is of version %d, and this tracectl reads up to version %d",
			*version, RECORDING_VERSION);
	return check_checksum(in, *version);
}

static uint64_t read_count(const struct description *in, const char *key)
{
	return (uint64_t)json_integer_value(json_object_get(in->root, key));
}

static bool read_heading(struct description *in, struct recording *recording)
{
	struct processor *processor = &recording->processor;
	const char *format;

	if (!description_unpack(in, in->root, "the heading", "{ss s?{si si si}}", "format", &format,
				"processor", "family", &processor->family, "model",
				&processor->model, "stepping", &processor->stepping))
		return false;
	recording->lost_hits = read_count(in, "lost_hits");
	recording->other_processes = read_count(in, "other_processes");
	recording->dropped_processes = read_count(in, "dropped_processes");
	recording->is_unfinished = json_is_true(json_object_get(in->root, "unfinished"));
	recording->has_failed_probes = json_is_true(json_object_get(in->root, "probes_failed"));
	return recording_format_find(format, &recording->format) ||
	       description_fault(in, "%s is not a trace format", format);
}

/* Version 1 has no checksum, but it names each trace "traces/TID-NUMBER.FORMAT", in time's order.
 */
static bool check_trace_names(struct description *in, const struct recorded_thread *thread)
{
	uint64_t earliest = 0, tid, number;

	array_for_each(piece, &thread->pieces) {
		struct scanner name = scanner_of(piece->trace->name);

		if (!scan_literal(&name, "traces/"))
			continue;
		if (!scan_decimal(&name, &tid) || tid != (uint64_t)thread->tid ||
		    !scan_char(&name, '-') || !scan_decimal(&name, &number) || number < earliest ||
		    !scan_char(&name, '.') ||
		    !scan_equals(&name, recording_format_name(in->recording->format)))
			return description_fault(in, "it was edited: %s is out of place",
						 piece->trace->name);
		earliest = number + 1;
	}
	return true;
}

/* Version 1 knows only the signal that killed the process. An id's newest thread is the one meant.
 */
static void infer_failure(struct recording *recording)
{
	struct recorded_process *root = recording_root(recording);
	const struct ending *ending = &root->ending;

	array_for_each(thread, &recording->threads)
		if (ending->kind == ENDING_SIGNAL && signal_is_fault(ending->value) &&
		    (*thread)->tid == ending->tid)
			root->faulting_thread = *thread;
	if (root->faulting_thread)
		root->faulting_thread->fault =
			(struct fault){ FAULT_SIGNAL, ending->value, ending->pc, ending->has_fault,
					ending->fault };
	root->failure = root->faulting_thread ? FAILURE_FAULT : ending_failure(ending, true);
}

static bool read_version_1(struct description *in, struct reader *reader)
{
	struct recording *recording = in->recording;

	if (!description_each(in, in->root, "code_maps", read_map, reader) ||
	    !read_process(in, in->root, NULL) ||
	    !description_each(in, in->root, "threads", read_thread, NULL))
		return false;
	infer_failure(recording);
	array_for_each(thread, &recording->threads)
		if (!check_trace_names(in, *thread))
			return false;
	return !folder_has_unused(&recording->folder, "traces") ||
	       description_fault(in, "it was edited: there is a trace that no thread has");
}

static bool read_version_2(struct description *in, struct reader *reader)
{
	return description_each(in, in->root, "regions", read_region, reader) &&
	       description_each(in, in->root, "code_maps", read_map, reader) &&
	       description_each(in, in->root, "processes", read_process, NULL) &&
	       (in->recording->processes.count > 0 || description_fault(in, "it has no process")) &&
	       description_each(in, in->root, "untraced", read_untraced, NULL) &&
	       description_each(in, in->root, "threads", read_thread, NULL);
}

int manifest_read(struct recording *recording, struct error *error)
{
	struct reader reader = { 0 };
	struct description in;

	if (description_open(&in, recording, MANIFEST_NAME, error) &&
	    read_version(&in, &reader.version) && read_heading(&in, recording) &&
	    description_each(&in, in.root, "files", read_file, NULL) &&
	    description_each(&in, in.root, "images", read_image, NULL))
		(reader.version == 1 ? read_version_1 : read_version_2)(&in, &reader);
	array_free(&reader.regions);
	return description_close(&in) ?: hit_file_read(recording, error);
}
