#include "client/recording/recording.h"

#include <signal.h>
#include <string.h>
#include <sys/stat.h>

static const char *const format_names[] = { [FORMAT_PT] = "pt", [FORMAT_BTS] = "bts" };

static void free_map(struct code_map *map)
{
	array_free(&map->regions);
	free(map->program);
	free(map);
}

void recorded_thread_free(struct recorded_thread *thread)
{
	array_free(&thread->pieces);
	array_free(&thread->later_pieces);
	hit_list_free(&thread->hits);
	free(thread->name);
	free(thread);
}

void recorded_process_free(struct recorded_process *process)
{
	command_line_free(&process->command);
	array_free(&process->replay.images);
	free(process->replay.notice);
	free(process);
}

void image_free(struct image *image)
{
	module_close(&image->module);
	free(image->path);
	free(image);
}

void recording_close(struct recording *recording)
{
	array_for_each(thread, &recording->threads)
		recorded_thread_free(*thread);
	array_for_each(process, &recording->processes)
		recorded_process_free(*process);
	array_for_each(untraced, &recording->untraced)
		free(untraced->program);
	array_for_each(map, &recording->maps)
		free_map(*map);
	array_for_each(image, &recording->images)
		image_free(*image);
	array_free(&recording->threads);
	array_free(&recording->processes);
	array_free(&recording->untraced);
	array_free(&recording->maps);
	array_free(&recording->images);
	folder_close(&recording->folder);
}

struct image *recording_add_image(struct recording *recording, const char *path)
{
	struct image *image = calloc(1, sizeof(*image));

	if (!image || !array_push(&recording->images, image)) {
		free(image);
		return NULL;
	}
	image->index = recording->images.count - 1;
	return (image->path = strdup(path)) ? image : NULL;
}

struct code_map *recording_add_map(struct recording *recording, const char *program,
				   const struct cpu *cpu)
{
	struct code_map *map = calloc(1, sizeof(*map));

	if (!map || !array_push(&recording->maps, map)) {
		free(map);
		return NULL;
	}
	map->index = recording->maps.count - 1;
	map->cpu = cpu;
	return (map->program = strdup(program)) ? map : NULL;
}

struct recorded_process *recording_add_process(struct recording *recording, pid_t pid)
{
	struct recorded_process *process = calloc(1, sizeof(*process));

	if (!process || !array_push(&recording->processes, process)) {
		free(process);
		return NULL;
	}
	process->index = recording->processes.count - 1;
	process->pid = pid;
	return process;
}

struct recorded_thread *recording_add_thread(struct recording *recording,
					     struct recorded_process *process, pid_t tid,
					     const char *name)
{
	struct recorded_thread *thread = calloc(1, sizeof(*thread));

	if (!thread || !array_push(&recording->threads, thread)) {
		free(thread);
		return NULL;
	}
	thread->process = process;
	thread->tid = tid;
	return (thread->name = strdup(name)) ? thread : NULL;
}

bool recording_add_untraced(struct recording *recording, pid_t pid, const char *program,
			    enum untraced_reason reason)
{
	struct untraced_process untraced = { pid, strdup(program), reason };

	if (untraced.program && array_push(&recording->untraced, untraced))
		return true;
	free(untraced.program);
	return false;
}

bool command_line_add(command_line *command, const char *word)
{
	char *copy = strdup(word);

	if (copy && array_push(command, copy))
		return true;
	free(copy);
	return false;
}

void command_line_free(command_line *command)
{
	array_for_each(word, command)
		free(*word);
	array_free(command);
}

enum failure ending_failure(const struct ending *ending, bool is_root)
{
	bool is_signalled = ending->kind == ENDING_SIGNAL;

	if (is_signalled && ending->value == SIGKILL)
		return FAILURE_KILLED;
	if (ending->kind == ENDING_INTERRUPT)
		return FAILURE_HUNG;
	return is_root && (is_signalled || (ending->kind == ENDING_EXIT && ending->value != 0))
		       ? FAILURE_STATUS
		       : FAILURE_NONE;
}

bool recording_has_failure(const struct recording *recording)
{
	array_for_each(process, &recording->processes)
		if ((*process)->failure != FAILURE_NONE)
			return true;
	return false;
}

/* At a time-out every ancestor of the process that hung has hung too, so the youngest counts. */
struct recorded_process *recording_choose_process(const struct recording *recording)
{
	struct recorded_process *killed = NULL, *hung = NULL;

	array_for_each(process, &recording->processes) {
		if ((*process)->failure == FAILURE_FAULT)
			return *process;
		if ((*process)->failure == FAILURE_KILLED)
			killed = *process;
		if ((*process)->failure == FAILURE_HUNG)
			hung = *process;
	}
	return killed ?: hung ?: recording_root(recording);
}

bool recording_has_replay(const struct recording *recording)
{
	array_for_each(process, &recording->processes)
		if ((*process)->replay.file)
			return true;
	return false;
}

const char *trace_loss_text(enum trace_loss loss)
{
	static const char *const texts[] = {
		[LOSS_NONE] = "",
		[LOSS_KILLED] =
			"the thread's newest trace was lost, as when it is killed from outside",
		[LOSS_NOT_RECORDED] = "the thread was not recorded from here on",
		[LOSS_UNFINISHED] = "the recording was not finished, and lacks the newest trace",
	};

	return texts[loss];
}

void recording_remove_map(struct recording *recording, struct code_map *map)
{
	recording->maps.items[recording->maps.count - 1]->index = map->index;
	array_swap_remove(&recording->maps, map->index);
	free_map(map);
}

bool recording_has_file(const struct recording *recording, const char *path)
{
	struct stat wanted, other;

	if (stat(path, &wanted) < 0)
		return false;
	for (const struct stored_file *file = recording->folder.files; file; file = file->hh.next)
		if (stat(file->path, &other) == 0 && other.st_dev == wanted.st_dev &&
		    other.st_ino == wanted.st_ino)
			return true;
	return false;
}

const char *recording_format_name(enum recording_format format)
{
	return format_names[format];
}

bool recording_format_find(const char *name, enum recording_format *format)
{
	for (*format = 0; *format < COUNT_OF(format_names); (*format)++)
		if (strcasecmp(name, format_names[*format]) == 0)
			return true;
	return false;
}

static bool check_and_name(struct stored_file *file, const char **path, struct error *error)
{
	*path = file ? file->path : NULL;
	return !file || stored_file_check(file, error) == 0;
}

struct module *image_module(struct image *image, struct error *error)
{
	struct module_files files;

	if (image->module.binary)
		return &image->module;
	if (check_and_name(image->binary, &files.binary, error) &&
	    check_and_name(image->debug, &files.debug, error) &&
	    check_and_name(image->supplement, &files.supplement, error) &&
	    module_open(&image->module, image->path, &files, error) == 0)
		return &image->module;
	module_close(&image->module);
	return NULL;
}

static int compare_with_region(const void *key, const void *item)
{
	const struct region *region = item;
	addr_t address = *(const addr_t *)key;

	return (address >= region->range.end) - (address < region->range.start);
}

const struct region *code_map_find(const struct code_map *map, addr_t address)
{
	if (map->regions.count == 0)
		return NULL;
	return bsearch(&address, map->regions.items, map->regions.count, sizeof(struct region),
		       compare_with_region);
}

bool region_equals(const struct region *a, const struct region *b)
{
	return a->range.start == b->range.start && a->range.end == b->range.end &&
	       a->image == b->image && a->offset == b->offset && a->memory == b->memory;
}
