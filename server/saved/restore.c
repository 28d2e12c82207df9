#include "server/saved/restore.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "server/history/page.h"

enum {
	COPIED_AT_ONCE = 128 << 10
};

static uint64_t size_of_contents(const struct restore_source *source,
				 const struct saved_state *state)
{
	uint64_t size = 0;

	array_for_each(run, &state->runs)
		size += range_size(run->range);
	array_for_each(placement, &state->files)
		size += MIN(range_size(placement->range),
			    (uint64_t)held_file_at(source->files, placement->file)->status.st_size);
	return size;
}

/* The stack is as large from the start as it ever became, whatever this user's limit on it is. */
static int map_all(const struct saved_head *head, const struct saved_state *state,
		   struct replica *replica)
{
	addr_t floor = head->workspace.end;

	array_for_each(mapping, &state->mappings) {
		struct range range = mapping->range;
		long result;

		if (mapping->is_stack && head->stack_floor >= floor)
			range.start = MIN(range.start, head->stack_floor / PAGE_BYTES * PAGE_BYTES);
		result = REPLICA_CALL(
			replica, SYS_mmap, range.start, range_size(range), mapping->protection,
			REPLICA_MAP_FLAGS | (mapping->is_stack ? MAP_GROWSDOWN : 0), UINT64_MAX);
		if (result < 0)
			return (int)result;
		floor = MAX(floor, range.end);
	}
	return 0;
}

static int copy_run(struct stream *stream, struct page_run run, struct replica *replica)
{
	uint8_t bytes[COPIED_AT_ONCE];

	for (uint64_t at = 0; at < range_size(run.range); at += sizeof(bytes)) {
		size_t size = MIN(range_size(run.range) - at, sizeof(bytes));

		if (!stream_read(stream, run.stored_at + at, bytes, size) ||
		    memory_write(&replica->memory, run.range.start + at, bytes, size) < 0)
			return -EBADMSG;
	}
	return 0;
}

static int compare_places(const void *a, const void *b)
{
	const struct page_run *left = a, *right = b;

	return order_of(left->stored_at, right->stored_at);
}

/* In the order of the stream, each chunk is unpacked once. */
int restore_memory(const struct restore_source *source, struct saved_state *state,
		   uint64_t most_memory, struct replica *replica)
{
	int status;

	if (state->omitted.count > 0 || size_of_contents(source, state) > most_memory)
		return state->omitted.count > 0 ? -EBADMSG : -EFBIG;
	status = replica_fork(source->root, CLONE_PARENT, replica)
			 ?: map_all(source->head, state, replica);
	array_for_each(placement, &state->files)
		status = status
				 ?: replica_fill(replica, placement->range,
						 held_file_at(source->files, placement->file)->fd,
						 placement->offset);
	array_sort(&state->runs, compare_places);
	array_for_each(run, &state->runs)
		status = status ?: copy_run(source->stream, *run, replica);
	if (status < 0)
		replica_kill(replica);
	return status;
}
