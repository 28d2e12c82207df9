#include "server/saved/choice.h"

/* Costs are the nanoseconds that a replay takes. */
enum {
	EVENT_COST = 10000,
	LEAST_WORTH = 1000000000,  /* that a snapshot must save */
	LEAST_DISTANCE = 50000000, /* from the newest to the opening */
	WORTH_OF_A_BYTE = 400,
	OPTIONAL_BYTES = 8 << 20, /* of all but the newest of those that a replay can do without */
	READS_PER_LIMIT = 4,	  /* how much may be read to find the pages that are new */
};

static const uint64_t ample_worth = UINT64_C(3000000000);

/* A program that waits takes time but no ticks, and a fast one more ticks than nanoseconds. */
static uint64_t cost_of(const struct timeline *timeline, const struct interval *interval)
{
	uint64_t ticks = interval_end(timeline, interval) - interval->start;
	size_t count = interval->events.count;
	uint64_t end = interval->next ? interval->next->time
		       : count > 0    ? interval->events.items[count - 1].time
				      : interval->time;

	return MIN(end - interval->time, ticks + count * EVENT_COST);
}

static bool is_needed(const struct timeline *timeline, const struct interval *interval)
{
	return interval == timeline->intervals || interval->is_forced;
}

static void drop_unreachable(struct timeline *timeline)
{
	uint64_t size = 0;

	for (struct interval *each = timeline_newest(timeline); each; each = each->prev) {
		bool is_too_much = size > 0 && size + each->snapshot.private_size >
						       READS_PER_LIMIT * timeline->limit;

		if (is_needed(timeline, each) &&
		    (is_too_much || !snapshot_is_usable(&each->snapshot))) {
			timeline_drop_through(timeline, each);
			return;
		}
		if (each == timeline->intervals)
			return;
		size += each->is_forced ? each->snapshot.private_size : 0;
	}
}

/* What it costs to get to the interval from the snapshot before it that is saved in any case. */
static uint64_t cost_to_reach(const struct timeline *timeline, const struct interval *interval)
{
	uint64_t cost = 0;

	for (; !is_needed(timeline, interval) && cost < ample_worth; interval = interval->prev)
		cost += cost_of(timeline, interval->prev);
	return cost;
}

static bool is_worth_its_size(const struct timeline *timeline, const struct interval *interval)
{
	uint64_t size = interval->snapshot.private_size;

	return snapshot_is_usable(&interval->snapshot) &&
	       cost_to_reach(timeline, interval) >=
		       MIN(MAX(size * WORTH_OF_A_BYTE, (uint64_t)LEAST_WORTH), ample_worth);
}

/* Each is at least twice as far from the opening as the one after it. */
void choose_snapshots(struct timeline *timeline, uint64_t opening)
{
	uint64_t distance = 0, least = LEAST_DISTANCE, room = UINT64_MAX;

	drop_unreachable(timeline);
	for (struct interval *each = timeline_newest(timeline); each != timeline->intervals;
	     each = each->prev) {
		uint64_t size = each->snapshot.private_size;

		distance += each->start < opening ? cost_of(timeline, each) : 0;
		if (!each->is_forced &&
		    (distance < least || size > room || !is_worth_its_size(timeline, each))) {
			timeline_drop_snapshot(timeline, each);
			continue;
		}
		least = MAX(least, 2 * distance);
		if (!each->is_forced)
			room = room == UINT64_MAX ? OPTIONAL_BYTES : room - size;
	}
}
