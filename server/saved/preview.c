#include "server/saved/preview.h"

#include <sys/mman.h>
#include <unistd.h>

#include "server/objects/libraries.h"
#include "server/travel/capture.h"
#include "server/travel/log.h"

enum {
	RED_ZONE = 128,
	SHOWN_STACK = 256 << 10,
	OTHER_STACK = 16 << 10,
	WORDS_FOLLOWED = 64, /* at the top of the stack, where the arguments are */
};

/* The pages that are wanted, whatever the size of their mappings. */
struct wishes {
	struct recording *recording;
	range_list pages;
	bool has_failed;
};

static void wish(struct wishes *wishes, struct range range)
{
	if (range.end < UINT64_MAX - PAGE_BYTES)
		wishes->has_failed |= !ranges_add(
			&wishes->pages, (struct range){ range.start / PAGE_BYTES * PAGE_BYTES,
							roundup(range.end, PAGE_BYTES) });
}

static ssize_t read_and_wish(void *context, addr_t address, void *data, size_t size)
{
	struct wishes *wishes = context;

	size = space_read_some(wishes->recording->space, address, data, size);
	wish(wishes, range_at(address, size));
	return (ssize_t)size;
}

static void wish_for_libraries(struct wishes *wishes, struct thread *thread)
{
	struct program_view view = { .pid = thread->tracee.tid,
				     .pointer_size = thread_arch(thread)->pointer_size,
				     .context = wishes,
				     .read = read_and_wish };
	struct buffer document = { 0 };

	libraries_describe(&view, scanner_of(""), true, &document);
	buffer_free(&document);
}

static void wish_for_stack(struct wishes *wishes, pid_t tid, addr_t top, uint64_t size)
{
	struct range range = range_at(top - RED_ZONE, size);
	struct mapping mapping;

	if (mapping_find(tid, top, &mapping) == 0)
		wish(wishes, range_intersection(range, mapping.range));
}

/* GDB prints the strings that the arguments of the innermost frame point to. */
static void wish_for_referents(struct wishes *wishes, struct general general)
{
	uint64_t words[TRAVEL_GENERAL_WORDS + WORDS_FOLLOWED] = { 0 };

	memcpy(words, general.words, sizeof(general.words));
	space_read_some(wishes->recording->space, *travel_sp(&general) - RED_ZONE,
			words + TRAVEL_GENERAL_WORDS, WORDS_FOLLOWED * sizeof(*words));
	for (size_t i = 0; i < COUNT_OF(words); i++)
		wish(wishes, range_at(words[i], 1));
}

struct file_search {
	struct recording *recording;
	pid_t tid;
	placement_list *files;
};

static bool note_file(void *context, const struct mapping *mapping)
{
	struct file_search *search = context;
	unsigned file = 0;

	if (!ranges_overlap(&search->recording->volatile_ranges, mapping->range))
		backing_of(&search->recording->timeline.files, search->tid, mapping, &file);
	return file && !array_push(search->files,
				   (struct placement){ 0, mapping->range, file, mapping->offset });
}

int preview_take(struct recording *recording, struct thread *thread, struct dump *dump,
		 struct saved_state *state)
{
	const struct arena *arena = &recording->workspace.arena;
	struct wishes wishes = { .recording = recording };
	pid_t tid = thread->tracee.tid;
	struct dump_source source = { tid,
				      memory_source_of_space(recording->space),
				      &recording->timeline.files,
				      range_hull(arena->areas, arena->cache),
				      &wishes.pages,
				      &recording->volatile_ranges };
	int status = -ENOMEM;

	wishes.has_failed =
		!capture_threads(recording, &state->threads) ||
		mappings_search(tid, note_file,
				&(struct file_search){ recording, tid, &state->files }) != -ENOENT;
	array_for_each(each, &state->threads)
		wish_for_stack(&wishes, tid, *travel_sp(&each->general),
			       each->tid == tid ? SHOWN_STACK : OTHER_STACK);
	wish_for_libraries(&wishes, thread);
	wish_for_referents(&wishes, member_of(thread)->known);
	ranges_merge(&wishes.pages);
	if (!wishes.has_failed)
		status = dump_memory(dump, &source, state);
	array_free(&wishes.pages);
	return status;
}

/* `range` lies within one page. */
static bool read_in_page(const struct saved_state *state, struct stream *stream,
			 const struct held_files *files, struct range range, uint8_t *data)
{
	const struct page_run *run = STATE_ITEM_AT(&state->runs, range.start);
	const struct placement *placement = STATE_ITEM_AT(&state->files, range.start);

	if (run)
		return stream_read(stream, run->stored_at + (range.start - run->range.start), data,
				   range_size(range));
	memset(data, 0, range_size(range));
	return !ranges_overlap(&state->omitted, range) &&
	       (!placement ||
		pread(held_file_at(files, placement->file)->fd, data, range_size(range),
		      (off_t)(placement->offset + (range.start - placement->range.start))) >= 0);
}

size_t preview_read(const struct saved_state *state, struct stream *stream,
		    const struct held_files *files, struct range range, uint8_t *data,
		    bool *is_omitted)
{
	addr_t at = range.start;

	*is_omitted = false;
	while (at < range.end && STATE_ITEM_AT(&state->mappings, at)) {
		struct range part = { at, MIN(range.end, roundup(at + 1, PAGE_BYTES)) };

		if ((*is_omitted =
			     !read_in_page(state, stream, files, part, data + (at - range.start))))
			break;
		at = part.end;
	}
	return at - range.start;
}
