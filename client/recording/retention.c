#include "client/recording/retention.h"

#include <string.h>

/* The most that each takes in the description. */
enum {
	REGION_BYTES = 200,
	FILE_BYTES = 500, /* with the piece or image that names it */
	THREAD_BYTES = 900,
	PROCESS_BYTES = 400,
	BYTES_PER_CHARACTER = 8,
};

void retention_release_map(struct recording *recording, struct code_map *map)
{
	if (!map || --map->users > 0)
		return;
	array_for_each(region, &map->regions)
		if (region->memory && --region->memory->users == 0)
			folder_remove(&recording->folder, region->memory);
	recording_remove_map(recording, map);
}

void retention_drop_pieces(struct recording *recording, piece_list *pieces, size_t count)
{
	for (size_t i = 0; i < count; i++) {
		folder_remove(&recording->folder, pieces->items[i].trace);
		folder_remove(&recording->folder, pieces->items[i].times);
		retention_release_map(recording, pieces->items[i].map);
	}
	pieces->count -= count;
	if (count > 0)
		memmove(pieces->items, pieces->items + count, pieces->count * sizeof(struct piece));
}

typedef bool thread_test(const struct recorded_thread *thread, void *context);

static size_t drop_threads(struct recording *recording, thread_test *is_dropped, void *context)
{
	size_t kept = 0, count = recording->threads.count;

	array_for_each(item, &recording->threads) {
		struct recorded_thread *thread = *item;

		if (!is_dropped(thread, context)) {
			recording->threads.items[kept++] = thread;
			continue;
		}
		thread->process->dropped_threads += thread->pieces.count > 0;
		retention_drop_pieces(recording, &thread->pieces, thread->pieces.count);
		retention_drop_pieces(recording, &thread->later_pieces, thread->later_pieces.count);
		recorded_thread_free(thread);
	}
	recording->threads.count = kept;
	return count - kept;
}

static bool is_of_process(const struct recorded_thread *thread, void *process)
{
	return thread->process == process;
}

void retention_drop_process(struct recording *recording, struct recorded_process *process)
{
	drop_threads(recording, is_of_process, process);
	folder_remove(&recording->folder, process->snapshot);
	folder_remove(&recording->folder, process->replay.file);
	retention_release_map(recording, process->snapshot_map);
	recording->processes.count--;
	for (size_t i = process->index; i < recording->processes.count; i++) {
		recording->processes.items[i] = recording->processes.items[i + 1];
		recording->processes.items[i]->index = i;
	}
	recorded_process_free(process);
}

void retention_drop_unused_images(struct recording *recording)
{
	size_t kept = 0;

	array_for_each(image, &recording->images)
		(*image)->index = SIZE_MAX;
	array_for_each(map, &recording->maps)
		array_for_each(region, &(*map)->regions)
			if (region->image)
				region->image->index = 0;
	array_for_each(process, &recording->processes)
		array_for_each(image, &(*process)->replay.images)
			(*image)->index = 0;
	array_for_each(item, &recording->images) {
		struct image *image = *item;

		if (image->index == 0) {
			image->index = kept;
			recording->images.items[kept++] = image;
			continue;
		}
		folder_remove(&recording->folder, image->binary);
		folder_remove(&recording->folder, image->debug);
		folder_remove(&recording->folder, image->supplement);
		image_free(image);
	}
	recording->images.count = kept;
}

bool retention_drop_oldest_process(struct recording *recording)
{
	struct recorded_process *chosen = NULL;

	for (size_t i = 1; i < recording->processes.count; i++) {
		struct recorded_process *process = recording->processes.items[i];
		bool has_failed = process->failure != FAILURE_NONE;

		if (process->ending.kind == ENDING_UNKNOWN ||
		    (has_failed && (chosen || i + 1 == recording->processes.count)))
			continue;
		chosen = process;
		if (!has_failed)
			break;
	}
	if (!chosen)
		return false;
	retention_drop_process(recording, chosen);
	recording->dropped_processes++;
	return true;
}

static uint64_t description_size_bound(const struct recording *recording)
{
	uint64_t size = (uint64_t)HASH_COUNT(recording->folder.files) * FILE_BYTES +
			(uint64_t)recording->threads.count * THREAD_BYTES;

	array_for_each(map, &recording->maps)
		size += ((*map)->regions.count + 1) * REGION_BYTES +
			strlen((*map)->program) * BYTES_PER_CHARACTER;
	array_for_each(image, &recording->images)
		size += strlen((*image)->path) * BYTES_PER_CHARACTER;
	array_for_each(process, &recording->processes) {
		size += PROCESS_BYTES + (*process)->replay.images.count * BYTES_PER_CHARACTER;
		array_for_each(word, &(*process)->command)
			size += (strlen(*word) + 2) * BYTES_PER_CHARACTER;
	}
	return size;
}

static bool halve_pieces(struct recording *recording)
{
	size_t dropped = 0;

	array_for_each(thread, &recording->threads) {
		piece_list *lists[] = { &(*thread)->pieces, &(*thread)->later_pieces };

		for (size_t i = 0; i < COUNT_OF(lists); i++) {
			dropped += lists[i]->count / 2;
			retention_drop_pieces(recording, lists[i], lists[i]->count / 2);
		}
	}
	return dropped > 0;
}

/* The leader stays, as does a thread that faulted, ended its process or was blocked at the end. */
static bool is_spare(const struct recorded_thread *thread)
{
	const struct recorded_process *process = thread->process;

	return thread->tid != process->pid && thread->tid != process->ending.tid &&
	       thread->fault.kind == FAULT_NONE && !thread->blocked.is_blocked;
}

static bool is_among_oldest(const struct recorded_thread *thread, void *left)
{
	if (*(size_t *)left == 0 || !is_spare(thread))
		return false;
	--*(size_t *)left;
	return true;
}

static bool halve_threads(struct recording *recording)
{
	return drop_threads(recording, is_among_oldest,
			    &(size_t){ (recording->threads.count + 1) / 2 }) > 0;
}

/* The stub has dropped its history, and counted that. */
static bool is_empty(const struct recorded_thread *thread, void *context UNUSED)
{
	return thread->process->dropped_threads > 0 && thread->pieces.count == 0 &&
	       thread->hits.count == 0 && is_spare(thread);
}

void retention_trim(struct recording *recording, uint64_t limit)
{
	drop_threads(recording, is_empty, NULL);
	while (description_size_bound(recording) > limit &&
	       (halve_pieces(recording) || halve_threads(recording) ||
		retention_drop_oldest_process(recording)))
		continue;
	retention_drop_unused_images(recording);
}
