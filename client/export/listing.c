#include "client/export/listing.h"

#include "client/decode/call_survey.h"
#include "client/export/entry.h"
#include "client/export/hits.h"
#include "client/export/progress.h"

enum {
	FIRST_WINDOW = 32 << 10, /* the bytes of trace first searched for the last entries */
	WINDOW_GROWTH = 4,
};

struct listing {
	struct history_sink history;
	struct call_sink calls;
	struct output *output;
	struct decoder *decoder;
	const struct recorded_thread *thread;
	enum listing_view view;

	struct history_position from;
	struct call_survey survey;
	uint64_t count, skipped; /* the entries so far, and how many of the first are not wanted */
	bool has_place;
	struct place place; /* of the last source line */
};

static bool wants_next(struct listing *listing)
{
	return listing->count++ >= listing->skipped;
}

static void list_instructions(struct history_sink *sink, const struct run *run)
{
	struct listing *listing = CONTAINER_OF(sink, struct listing, history);

	for (unsigned i = 0; i < run->count; i++)
		if (wants_next(listing))
			sink->is_done =
				!entry_instruction(listing->output, listing->thread->tid,
						   listing->decoder->code.map->cpu, run->block, i);
}

/* Code that the compiler gave to no line goes with the line before it. */
static bool is_same_line(const struct place *old, const struct place *now)
{
	const struct source_line *before = &old->source.line, *line = &now->source.line;

	return place_function(old) == place_function(now) && old->module == now->module &&
	       (!line->file || (before->number == line->number && before->file == line->file));
}

static void list_lines(struct history_sink *sink, const struct run *run)
{
	struct listing *listing = CONTAINER_OF(sink, struct listing, history);

	for (unsigned i = 0; i < run->count; i++) {
		struct place place = block_place(run->block, i);

		if (listing->has_place && is_same_line(&listing->place, &place))
			continue;
		listing->has_place = true;
		listing->place = place;
		if (wants_next(listing))
			sink->is_done = !entry_line(listing->output, listing->thread->tid, &place);
	}
}

static void list_break(struct history_sink *sink, const struct history_break *cause)
{
	struct listing *listing = CONTAINER_OF(sink, struct listing, history);

	listing->has_place = false;
	if (wants_next(listing))
		sink->is_done = !entry_break(listing->output, listing->thread->tid, cause);
}

static void list_call(struct call_sink *sink, const struct call *call)
{
	struct listing *listing = CONTAINER_OF(sink, struct listing, calls);

	if (wants_next(listing))
		sink->is_done = !entry_call(listing->output, listing->thread->tid, call);
}

static void list_hit(struct call_sink *sink, const struct hit *hit, size_t depth)
{
	struct listing *listing = CONTAINER_OF(sink, struct listing, calls);

	if (wants_next(listing))
		sink->is_done = !hit_write_entry(listing->output, hit, depth);
}

static void list_break_in_calls(struct call_sink *sink, const struct history_break *cause)
{
	list_break(&CONTAINER_OF(sink, struct listing, calls)->history, cause);
}

static int write_entries(struct listing *listing, uint64_t skipped, struct error *error)
{
	listing->skipped = skipped;
	listing->count = 0;
	listing->has_place = false;
	if (listing->view == VIEW_CALLS)
		return calls_decode(listing->decoder, listing->thread, listing->from,
				    &listing->survey.outer, &listing->calls, error);
	return history_decode(listing->decoder, listing->thread, listing->from, &listing->history,
			      error);
}

/* `*opening` is how many of the entries only tell where the decoding began. */
static int count_entries(struct listing *listing, uint64_t *opening, struct error *error)
{
	int status;

	*opening = 1;
	if (listing->view != VIEW_CALLS)
		return write_entries(listing, UINT64_MAX, error);
	status = call_survey_take(&listing->survey, listing->decoder, listing->thread,
				  listing->from, error);
	listing->count = listing->survey.events;
	*opening = listing->survey.opening_events;
	return status;
}

static int find_last_entries(struct listing *listing, uint64_t last, struct error *error)
{
	for (uint64_t window = FIRST_WINDOW;; window *= WINDOW_GROWTH) {
		bool is_partial =
			history_position_near_end(listing->thread, window, &listing->from);
		uint64_t opening;
		int status = count_entries(listing, &opening, error);

		if (status < 0 || !is_partial ||
		    listing->count - MIN(opening, listing->count) >= last)
			return status;
	}
}

int listing_write(struct output *output, struct decoder *decoder,
		  const struct recorded_thread *thread, enum listing_view view, uint64_t last,
		  struct error *error)
{
	struct listing listing = {
		.history = { .run = view == VIEW_LINES ? list_lines : list_instructions,
			     .interrupt = list_break },
		.calls = { .enter = list_call,
			   .resume = list_call,
			   .hit = list_hit,
			   .interrupt = list_break_in_calls },
		.output = output,
		.decoder = decoder,
		.thread = thread,
		.view = view,
	};
	int status = 0;

	if (last)
		status = find_last_entries(&listing, last, error);
	else if (view == VIEW_CALLS)
		status = call_survey_take(&listing.survey, decoder, thread, listing.from, error);
	status = status ?: write_entries(&listing, listing.count - MIN(last, listing.count), error);
	call_survey_free(&listing.survey);

	return status;
}

void listing_show_progress(struct decoder *decoder UNUSED, uint64_t done, uint64_t total)
{
	progress_show("decoding: %u%%", (unsigned)(100 * done / MAX(total, 1)));
}
