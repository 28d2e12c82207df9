/* Turns the draft of a snapshot into its file, leaving out all that may not be uploaded. */
#include <unistd.h>

#include "client/capture/environment.h"
#include "client/capture/snapshot_draft.h"

static bool keep_frames(struct snapshot_thread *thread, const unwound_frame_list *frames)
{
	array_for_each(unwound, frames)
		if (!array_push(&thread->frames, unwound->frame))
			return false;
	return true;
}

static int unwind_threads(struct snapshot_draft *draft, region_finder *find, void *context,
			  struct error *error)
{
	struct unwinder *unwinder = unwinder_open(&draft->snapshot, find, context);
	unwound_frame_list frames = { 0 };
	bool has_memory = unwinder;

	array_for_each(thread, &draft->snapshot.threads)
		has_memory = has_memory && unwind_thread(unwinder, thread, &frames) &&
			     keep_frames(thread, &frames) &&
			     memory_plan_add_frames(&draft->plan, &frames);
	array_free(&frames);
	unwinder_close(unwinder);
	return has_memory ? 0 : error_no_memory(error);
}

/* A program that sets its title destroys its own block, but has most likely inherited ours. */
static bool learn_environment(const struct snapshot_draft *draft, struct environment *environment)
{
	size_t size = MIN(range_size(draft->environment), MAPPING_BUDGET);
	char *block = malloc(size + 1);
	bool has_memory = block;

	if (block) {
		size = snapshot_read(&draft->snapshot, draft->environment.start, block, size);
		has_memory = environment_add(environment, scanner_over(block, size));
	}
	free(block);
	for (char **variable = environ; *variable && has_memory; variable++)
		has_memory = environment_add(environment, scanner_of(*variable));
	environment_seal(environment, scanner_of_buffer(&draft->snapshot.mappings));
	return has_memory;
}

static void blank_memory(const struct snapshot_draft *draft, const struct environment *environment,
			 addr_t start, struct buffer *bytes)
{
	struct range whole = range_at(start, bytes->size);
	struct range block = range_intersection(whole, draft->environment);

	if (range_overlaps(whole, draft->environment))
		environment_blank_block(bytes->data + (block.start - start), range_size(block));
	environment_blank_copies(environment, bytes->data, bytes->size);
}

/* Takes the start of `range` from the spans that follow one another there, and are of one kind. */
static int write_run(struct snapshot_draft *draft, const struct environment *environment,
		     const struct memory_span *span, struct range *range, struct error *error)
{
	const struct snapshot *snapshot = &draft->snapshot;
	struct memory_span run = { .range = range_intersection(span->range, *range) };
	const struct memory_span *next;
	struct buffer bytes = { 0 };
	int status;

	while (run.range.end < range->end && (next = snapshot_span_from(snapshot, run.range.end)) &&
	       next->range.start == run.range.end && !next->bytes == !span->bytes)
		run.range.end = MIN(next->range.end, range->end);
	range->start = run.range.end;
	if (span->bytes) {
		if (!(run.bytes = (uint8_t *)buffer_reserve(&bytes, range_size(run.range))))
			return error_no_memory(error);
		bytes.size =
			snapshot_read(snapshot, run.range.start, run.bytes, range_size(run.range));
		blank_memory(draft, environment, run.range.start, &bytes);
	}
	status = snapshot_write_span(&draft->writer, run, error);
	buffer_free(&bytes);
	return status;
}

static int write_planned_memory(struct snapshot_draft *draft, const struct environment *environment,
				struct error *error)
{
	const struct memory_span *span;
	int status = 0;

	ranges_merge(&draft->plan.certain);
	array_for_each(range, &draft->plan.certain)
		while (status == 0 && range_size(*range) > 0 &&
		       (span = snapshot_span_from(&draft->snapshot, range->start)) &&
		       range_overlaps(span->range, *range))
			status = write_run(draft, environment, span, range, error);
	return status;
}

/* With no knowledge of where the environment is, no memory is safe to save. */
static int write_blanked(struct snapshot_draft *draft, struct error *error)
{
	struct environment *environment = calloc(1, sizeof(*environment));
	int status = environment && learn_environment(draft, environment)
			     ? snapshot_write_head(draft->folder, draft->snapshot.pid,
						   &draft->writer, error)
			     : error_no_memory(error);

	array_for_each(thread, &draft->snapshot.threads)
		if (status == 0)
			environment_blank_copies(environment, thread->registers.data,
						 thread->registers.size);
	if (status == 0 && draft->memory == SNAPSHOT_MEMORY_DEFAULT && draft->environment.start)
		status = write_planned_memory(draft, environment, error);
	if (environment)
		environment_free(environment);
	free(environment);
	return status;
}

int snapshot_store(struct snapshot_draft *draft, region_finder *find, void *context,
		   struct stored_file **file, struct error *error)
{
	int status = unwind_threads(draft, find, context, error);

	if (status == 0 && draft->memory != SNAPSHOT_MEMORY_FULL)
		status = write_blanked(draft, error);
	status = status ?: snapshot_write_state(&draft->writer, &draft->snapshot, error);
	if (draft->writer.file)
		status = folder_end(draft->folder, &draft->writer, status, error);
	*file = draft->writer.file;
	draft->writer.file = NULL;
	return status;
}
