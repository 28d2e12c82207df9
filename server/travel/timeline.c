#include "server/travel/timeline.h"

#include "base/clock.h"
#include "base/containers.h"

enum {
	SPARED_SNAPSHOTS = 4, /* the newest, which are not thinned out */
	ALLOCATION_COST = 32,
};

struct interval *timeline_find(const struct timeline *timeline, uint64_t clock)
{
	struct interval *interval = timeline_newest(timeline);

	while (interval != timeline->intervals && interval->start > clock)
		interval = interval->prev;
	return interval;
}

static size_t events_until(const struct interval *interval, uint64_t clock)
{
	return array_lower_bound(&interval->events, event, event->clock <= clock);
}

/* Who runs once `count` events of the interval have happened. A dying thread has its last tick. */
static pid_t runner_after(const struct interval *interval, size_t count)
{
	return count > 0 ? interval->events.items[count - 1].runner : interval->runner;
}

bool timeline_previous_tick(const struct timeline *timeline, pid_t tid, uint64_t clock,
			    uint64_t *tick)
{
	while (clock > timeline_start(timeline)) {
		const struct interval *interval = timeline_find(timeline, clock - 1);
		size_t count = events_until(interval, clock - 1);

		*tick = clock - 1;
		if (runner_after(interval, count) == tid)
			return true;
		clock = count > 0 ? interval->events.items[count - 1].clock : interval->start;
	}
	return false;
}

bool timeline_next_tick(const struct timeline *timeline, pid_t tid, uint64_t clock, uint64_t *tick)
{
	while (clock < timeline->clock) {
		const struct interval *interval = timeline_find(timeline, clock);
		size_t count = events_until(interval, clock);

		*tick = clock;
		if (runner_after(interval, count) == tid)
			return true;
		clock = count < interval->events.count ? interval->events.items[count].clock
						       : interval_end(timeline, interval);
	}
	return false;
}

static void charge_log(struct timeline *timeline, uint64_t size)
{
	timeline_newest(timeline)->log_size += size;
	timeline->size += size;
}

/* The log of an interval that has ended gives back the room that it did not use. */
static void shrink_inputs(struct buffer *inputs)
{
	char *data = inputs->size > 0 ? realloc(inputs->data, inputs->size + 1) : NULL;

	if (data) {
		inputs->data = data;
		inputs->capacity = inputs->size + 1;
	}
}

bool timeline_add_snapshot(struct timeline *timeline, struct snapshot *snapshot, bool is_forced)
{
	struct interval *interval = calloc(1, sizeof(*interval));

	if (!interval) {
		snapshot_free(snapshot);
		return false;
	}
	if (timeline->intervals)
		shrink_inputs(&timeline_newest(timeline)->inputs);
	*interval = (struct interval){ .start = timeline->clock,
				       .time = clock_now(),
				       .runner = timeline->runner,
				       .snapshot = *snapshot,
				       .is_forced = is_forced,
				       .verified_until = timeline->clock };
	DL_APPEND(timeline->intervals, interval);
	timeline->snapshot_count++;
	charge_log(timeline, sizeof(*interval));
	return true;
}

static size_t size_of_event(const struct travel_event *event)
{
	size_t size = sizeof(*event) + (event->general ? sizeof(*event->general) : 0) +
		      (event->extended ? event->extended->size : 0) +
		      (event->remap ? sizeof(*event->remap) : 0) +
		      (event->signal ? sizeof(*event->signal) : 0) +
		      event->patches.capacity * sizeof(struct patch);

	array_for_each(patch, &event->patches)
		size += ALLOCATION_COST + patch->blob->size;
	return size;
}

void travel_event_free(struct travel_event *event)
{
	free(event->general);
	blob_release(event->extended);
	free(event->remap);
	array_for_each(patch, &event->patches)
		blob_release(patch->blob);
	array_free(&event->patches);
	free(event->signal);
}

bool timeline_add_event(struct timeline *timeline, struct travel_event *event)
{
	struct interval *interval = timeline_newest(timeline);

	if (event->kind == TRAVEL_TURN)
		timeline->runner = event->tid;
	if (event->signal)
		timeline->signals |= signal_bit(event->signal->si_signo);
	event->runner = timeline->runner;
	event->clock = timeline->clock;
	event->time = clock_now();
	timeline->clock += travel_event_ticks(event);
	if (event->kind == TRAVEL_DEATH)
		timeline->runner = 0;
	if (!interval || !array_push(&interval->events, *event)) {
		travel_event_free(event);
		return !interval;
	}
	charge_log(timeline, size_of_event(event));
	return true;
}

bool input_is_sound(const struct input *input, size_t room, struct range moments)
{
	size_t size = room >= sizeof(*input) ? input_size(input) : 0;

	return size > sizeof(*input) && size % sizeof(uint64_t) == 0 && size <= room &&
	       range_contains(moments, input->clock);
}

bool timeline_add_inputs(struct timeline *timeline, const uint8_t *log, size_t size, uint64_t clock)
{
	struct interval *interval = timeline_newest(timeline);
	uint64_t earliest = timeline->clock;
	struct buffer *inputs;
	size_t at = 0;
	char *copy;

	if (!interval || size == 0)
		return true;
	inputs = &interval->inputs;
	if (!(copy = buffer_reserve(inputs, size)))
		return false;
	memcpy(copy, log, size);
	for (const struct input *input;
	     input = (const struct input *)(copy + at),
	     input_is_sound(input, size - at, (struct range){ earliest, clock });
	     at += input_size(input))
		earliest = input->clock + 1;
	inputs->size += at;
	charge_log(timeline, at);
	return true;
}

void timeline_cancel_call(struct timeline *timeline)
{
	struct interval *interval = timeline_newest(timeline);

	for (size_t i = interval ? interval->events.count : 0;
	     i-- > 0 && interval->events.items[i].clock == timeline->clock;)
		interval->events.items[i].needs_landing = true;
}

bool timeline_add_code_change(struct timeline *timeline, struct range range)
{
	return array_push(&timeline->code_changes, (struct code_change){ timeline->clock, range });
}

static struct interval *newest_with_snapshot(const struct timeline *timeline,
					     struct interval *interval)
{
	while (interval != timeline->intervals && !interval->snapshot.replica.pid)
		interval = interval->prev;
	return interval;
}

void timeline_charge_snapshot(struct timeline *timeline, uint64_t size)
{
	struct interval *interval = timeline_newest(timeline);

	if (!interval)
		return;
	timeline->size += size - interval->snapshot_size;
	interval->snapshot_size = size;
}

void timeline_drop_snapshot(struct timeline *timeline, struct interval *interval)
{
	if (!interval->snapshot.replica.pid && !interval->snapshot.store)
		return;
	if (interval->snapshot.child)
		(void)array_push(&timeline->zombies, interval->snapshot.child);
	snapshot_free(&interval->snapshot);
	timeline->snapshot_count--;
	timeline->size -= interval->snapshot_size;
	interval->snapshot_size = 0;
}

static void drop_oldest(struct timeline *timeline)
{
	struct interval *interval = timeline->intervals;

	timeline_drop_snapshot(timeline, interval);
	array_for_each(event, &interval->events)
		travel_event_free(event);
	array_free(&interval->events);
	buffer_free(&interval->inputs);
	timeline->size -= interval->log_size;
	DL_DELETE(timeline->intervals, interval);
	free(interval);
}

void timeline_drop_through(struct timeline *timeline, const struct interval *last)
{
	size_t stale;

	for (const struct interval *next = last->next;
	     timeline->intervals && timeline->intervals != next;)
		drop_oldest(timeline);
	while (timeline->intervals && !snapshot_is_usable(&timeline->intervals->snapshot))
		drop_oldest(timeline);
	stale = array_lower_bound(&timeline->code_changes, change,
				  change->clock < timeline_start(timeline));
	timeline->code_changes.count -= stale;
	if (stale > 0)
		memmove(timeline->code_changes.items, timeline->code_changes.items + stale,
			timeline->code_changes.count * sizeof(struct code_change));
}

/* The snapshot whose loss adds least to a replay, for its age. So they thin out into the past. */
static struct interval *least_useful(const struct timeline *timeline)
{
	struct interval *later = timeline_newest(timeline), *best = NULL, *interval, *earlier;
	double least = 0.5;

	for (size_t seen = 1; later != timeline->intervals; later = interval, seen++) {
		double share;

		interval = newest_with_snapshot(timeline, later->prev);
		if (interval == timeline->intervals)
			break;
		earlier = newest_with_snapshot(timeline, interval->prev);
		share = (double)(later->start - earlier->start) /
			(double)(timeline->clock - earlier->start + 1);
		if (seen >= SPARED_SNAPSHOTS && !interval->is_forced && share < least) {
			least = share;
			best = interval;
		}
	}
	return best;
}

/* An estimate: a program mostly rewrites the same pages from one snapshot to the next. */
static void thin(struct timeline *timeline, struct interval *interval)
{
	struct interval *earlier = newest_with_snapshot(timeline, interval->prev);
	uint64_t size = MAX(earlier->snapshot_size, interval->snapshot_size);

	timeline->size += size - earlier->snapshot_size;
	earlier->snapshot_size = size;
	timeline_drop_snapshot(timeline, interval);
}

bool timeline_trim(struct timeline *timeline)
{
	uint64_t start = timeline_start(timeline);

	while (timeline->snapshot_count > 1 &&
	       (timeline->size > timeline->limit ||
		timeline->snapshot_count > timeline->most_snapshots)) {
		/* Thinning stops where a snapshot would stand for half of the time since. */
		struct interval *victim = least_useful(timeline);

		if (victim)
			thin(timeline, victim);
		else
			timeline_drop_through(timeline, timeline->intervals);
	}
	return timeline_start(timeline) != start;
}

void timeline_clear(struct timeline *timeline)
{
	while (timeline->intervals)
		drop_oldest(timeline);
	array_free(&timeline->code_changes);
	held_files_free(&timeline->files);
	array_free(&timeline->placements);
	array_free(&timeline->uncopied);
}
