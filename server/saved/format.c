#include "server/saved/format.h"

#include <sys/mman.h>

#include "base/containers.h"
#include "server/history/page.h"

enum {
	MOST_MAPPINGS = 1 << 20,
	MOST_THREADS = 1 << 16,
	SMALLEST_WORKSPACE = 16 << 20,
	LARGEST_WORKSPACE = 1 << 30,
};

static const uint64_t latest_moment = UINT64_C(1) << 60, highest_address = UINT64_C(1) << 56;

static bool is_of_pages(struct range range)
{
	return (range.start | range.end) % PAGE_BYTES == 0 && range.end <= highest_address;
}

/* `*floor` is the end of the range before it in its list. */
static void code_pages(struct coder *coder, struct range *range, addr_t *floor)
{
	coder_range(coder, range);
	coder_check(coder, is_of_pages(*range) && range->start >= *floor && range_size(*range) > 0,
		    "its memory is out of order");
	*floor = range->end;
}

static void code_ranges(struct coder *coder, range_list *ranges)
{
	coder_for_each(coder, range, ranges) coder_range(coder, range);
}

static void code_file_number(struct coder *coder, const struct saved_head *head, unsigned *number)
{
	coder_number(coder, number);
	if (!coder_check(coder, *number <= head->files.count, "it names a file that it lacks"))
		*number = 0;
}

static void code_tid(struct coder *coder, pid_t *tid)
{
	coder_number(coder, tid);
	coder_check(coder, *tid >= 0, "a thread's id is negative");
}

/* `*earliest` is the moment of the item before it in its list. */
static void code_moment(struct coder *coder, uint64_t *clock, uint64_t *earliest, uint64_t latest)
{
	coder_number(coder, clock);
	coder_check(coder, *clock >= *earliest && *clock <= latest, "its moments are out of order");
	*earliest = *clock;
}

static void code_signal(struct coder *coder, siginfo_t *signal, int least)
{
	coder_bytes(coder, signal, sizeof(*signal));
	coder_check(coder, signal->si_signo >= least && signal->si_signo < NSIG,
		    "it has a signal that does not exist");
}

static void code_stop(struct coder *coder, struct saved_stop *stop, uint64_t *earliest)
{
	code_moment(coder, &stop->clock, earliest, latest_moment);
	code_tid(coder, &stop->tid);
	code_signal(coder, &stop->signal, 0);
}

static void code_files(struct coder *coder, struct saved_head *head)
{
	uint64_t left = coder->in ? coder->in->size : UINT64_MAX;

	coder_for_each(coder, file, &head->files)
	{
		coder_number(coder, &file->is_image);
		coder_range(coder, &file->extent);
		coder_number(coder, &file->stored_at);
		coder_check(coder,
			    range_size(file->extent) <= left && file->extent.end <= highest_address,
			    "its files are larger than it is");
		left -= range_size(file->extent);
	}
}

static void code_placements(struct coder *coder, const struct saved_head *head,
			    placement_list *placements)
{
	uint64_t earliest = 0;

	coder_for_each(coder, placement, placements)
	{
		code_moment(coder, &placement->clock, &earliest, head->clock);
		coder_range(coder, &placement->range);
		code_file_number(coder, head, &placement->file);
		coder_number(coder, &placement->offset);
		coder_check(coder,
			    !placement->file || head->files.items[placement->file - 1].is_image,
			    "it has code from a file that is no image");
	}
}

void format_head(struct coder *coder, struct saved_head *head, struct timeline *timeline)
{
	uint64_t earliest = 0, room;

	code_tid(coder, &head->pid);
	code_moment(coder, &head->first, &earliest, latest_moment);
	code_stop(coder, &head->opening, &earliest);
	code_stop(coder, &head->last, &earliest);
	code_moment(coder, &head->clock, &earliest, latest_moment);
	code_pages(coder, &head->workspace, &(addr_t){ LARGEST_WORKSPACE });
	room = range_size(head->workspace);
	coder_check(coder,
		    head->pid > 0 && room >= SMALLEST_WORKSPACE && room <= LARGEST_WORKSPACE &&
			    powerof2(room) && head->workspace.start % JIT_VIEW_ALIGNMENT == 0,
		    "its heading is malformed");
	coder_number(coder, &head->stack_floor);
	coder_buffer(coder, &head->auxv);
	coder_for_each(coder, name, &head->names)
	{
		code_tid(coder, &name->tid);
		coder_bytes(coder, name->text, sizeof(name->text));
		name->text[sizeof(name->text) - 1] = '\0';
	}
	coder_check(coder, head->names.count <= (size_t)2 * MOST_THREADS,
		    "it has too many threads");
	code_files(coder, head);
	code_file_number(coder, head, &head->program);
	code_placements(coder, head, &timeline->placements);
	code_ranges(coder, &timeline->uncopied);
	coder_number(coder, &head->preview_at);
	coder_number(coder, &head->log_at);
}

static void code_threads(struct coder *coder, thread_state_list *threads)
{
	coder_for_each(coder, thread, threads)
	{
		code_tid(coder, &thread->tid);
		coder_bytes(coder, &thread->general, sizeof(thread->general));
		coder_extended(coder, &thread->extended);
		coder_check(coder, thread->tid > 0 && thread->extended, "a thread is incomplete");
	}
	coder_check(coder, threads->count > 0 && threads->count <= MOST_THREADS,
		    "a snapshot has no threads, or too many");
}

void format_state(struct coder *coder, const struct saved_head *head, struct saved_state *state)
{
	addr_t floors[4] = { 0 };

	code_threads(coder, &state->threads);
	coder_number(coder, &state->program_break);
	coder_for_each(coder, mapping, &state->mappings)
	{
		code_pages(coder, &mapping->range, &floors[0]);
		coder_number(coder, &mapping->protection);
		coder_number(coder, &mapping->is_stack);
		mapping->protection &= PROT_READ | PROT_WRITE | PROT_EXEC;
		coder_check(coder,
			    !range_overlaps(mapping->range, head->workspace) &&
				    state->mappings.count <= MOST_MAPPINGS,
			    "a snapshot has mappings that cannot be");
	}
	coder_for_each(coder, placement, &state->files)
	{
		code_pages(coder, &placement->range, &floors[1]);
		code_file_number(coder, head, &placement->file);
		coder_number(coder, &placement->offset);
		coder_check(coder, placement->file && placement->offset <= highest_address,
			    "it names a file that it lacks");
	}
	coder_for_each(coder, run, &state->runs)
	{
		code_pages(coder, &run->range, &floors[2]);
		coder_number(coder, &run->stored_at);
	}
	coder_for_each(coder, range, &state->omitted) code_pages(coder, range, &floors[3]);
}

static void code_check(struct coder *coder, struct memory_check *check)
{
	uint64_t size = 0;
	addr_t floor = 0;

	coder_number(coder, &check->digest);
	if (!check->digest)
		return;
	coder_for_each(coder, range, &check->written)
	{
		code_pages(coder, range, &floor);
		size += range_size(*range);
	}
	code_ranges(coder, &check->unsettled);
	ranges_merge(&check->unsettled);
	coder_check(coder, coder->out || size <= coder->allowance,
		    "it needs more than half of this machine's memory");
}

static void code_remap(struct coder *coder, const struct saved_head *head, struct remap *remap)
{
	coder_number(coder, &remap->call.number);
	coder_bytes(coder, remap->call.arguments, sizeof(remap->call.arguments));
	coder_number(coder, &remap->result);
	code_file_number(coder, head, &remap->file);
}

static void code_event(struct coder *coder, const struct saved_head *head,
		       struct travel_event *event)
{
	coder_number(coder, &event->time);
	coder_number(coder, &event->kind);
	code_tid(coder, &event->tid);
	code_tid(coder, &event->runner);
	coder_number(coder, &event->is_at_call);
	coder_number(coder, &event->needs_landing);
	coder_number(coder, &event->digest);
	if (coder_has(coder, &event->general))
		coder_bytes(coder, event->general, sizeof(*event->general));
	coder_extended(coder, &event->extended);
	if (coder_has(coder, &event->remap))
		code_remap(coder, head, event->remap);
	coder_for_each(coder, patch, &event->patches)
	{
		coder_number(coder, &patch->address);
		coder_blob(coder, &patch->blob);
	}
	if (coder_has(coder, &event->signal))
		code_signal(coder, event->signal, 1);
	coder_check(coder,
		    (unsigned)event->kind <= TRAVEL_SIGNAL &&
			    (event->general || event->kind != TRAVEL_REPETITIONS) &&
			    (event->kind != TRAVEL_BIRTH ||
			     (event->general && event->extended && event->tid > 0)),
		    "an event is malformed");
}

static bool are_sound(const struct buffer *inputs, struct range moments)
{
	const struct input *input;

	for (size_t at = 0; at < inputs->size; at += input_size(input)) {
		input = (const struct input *)(inputs->data + at);
		if (!input_is_sound(input, inputs->size - at, moments))
			return false;
		moments.start = input->clock + 1;
	}
	return true;
}

/* `*earliest` moves on past its events. */
static void code_interval(struct coder *coder, const struct saved_head *head,
			  struct interval *interval, uint64_t *earliest)
{
	code_moment(coder, &interval->start, earliest, head->clock);
	interval->verified_until = interval->start;
	coder_number(coder, &interval->time);
	code_tid(coder, &interval->runner);
	coder_number(coder, &interval->is_forced);
	coder_number(coder, &interval->snapshot.stored_at);
	code_check(coder, &interval->snapshot.check);
	coder_for_each(coder, event, &interval->events)
	{
		code_moment(coder, &event->clock, earliest, head->clock);
		code_event(coder, head, event);
		*earliest += travel_event_ticks(event);
	}
	coder_buffer(coder, &interval->inputs);
	coder_check(coder,
		    are_sound(&interval->inputs, (struct range){ interval->start, head->clock }),
		    "its inputs are malformed");
	coder_check(coder, interval->snapshot.stored_at || !interval->is_forced,
		    "a snapshot is missing");
}

static void code_intervals(struct coder *coder, const struct saved_head *head,
			   struct timeline *timeline)
{
	struct interval *interval;
	uint64_t count, earliest = head->first;

	DL_COUNT(timeline->intervals, interval, count);
	coder_number(coder, &count);
	for (interval = timeline->intervals; count-- > 0 && !coder->fault;
	     interval = interval->next) {
		if (coder->in) {
			if (!(interval = coder_allocate(coder, 1, sizeof(*interval))))
				return;
			DL_APPEND(timeline->intervals, interval);
		}
		code_interval(coder, head, interval, &earliest);
	}
	interval = timeline->intervals;
	coder_check(coder,
		    interval && interval->start == head->first && interval->snapshot.stored_at,
		    "a snapshot is missing");
}

void format_log(struct coder *coder, const struct saved_head *head, struct timeline *timeline,
		struct memory_check *last_check)
{
	uint64_t earliest = 0;

	coder_number(coder, &timeline->mode.checks_all_loads);
	coder_range(coder, &timeline->mode.vdso);
	coder_number(coder, &timeline->is_written_unseen);
	coder_number(coder, &timeline->signals);
	coder_bytes(coder, timeline->filter, sizeof(timeline->filter));
	coder_for_each(coder, change, &timeline->code_changes)
	{
		code_moment(coder, &change->clock, &earliest, head->clock);
		coder_range(coder, &change->range);
	}
	code_intervals(coder, head, timeline);
	code_check(coder, last_check);
}

const char *saved_head_thread_name(const struct saved_head *head, pid_t tid)
{
	for (size_t i = head->names.count; i-- > 0;)
		if (head->names.items[i].tid == tid)
			return head->names.items[i].text;
	return "";
}

void saved_head_free(struct saved_head *head)
{
	buffer_free(&head->auxv);
	array_free(&head->names);
	array_free(&head->files);
}

void saved_state_free(struct saved_state *state)
{
	thread_states_free(&state->threads);
	array_free(&state->mappings);
	array_free(&state->files);
	array_free(&state->runs);
	array_free(&state->omitted);
}
