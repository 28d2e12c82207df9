#include "server/travel/navigator.h"

#include "base/clock.h"

enum {
	MOST_CHECKPOINTS = 24,
	SHORTEST_REACH = 100000, /* in ticks: less than this is replayed rather than checkpointed */
	TICKS_PER_NANOSECOND = 1,
	CHECKPOINT_RATIO = 16, /* of the distances of two checkpoints from the moment sought */
	FIRST_WINDOW = 2000,
	WINDOW_GROWTH = 4,
	LONGEST_UNDO = 2048,
	UNDO_STEP_COST = 100000, /* in nanoseconds, generously */
};

static struct timeline *timeline_of(const struct navigator *navigator)
{
	return navigator->player.timeline;
}

static void drop_current(struct navigator *navigator)
{
	replay_free(navigator->current);
	navigator->current = NULL;
	undo_log_free(&navigator->undo);
}

void navigator_clear(struct navigator *navigator)
{
	drop_current(navigator);
	array_for_each(checkpoint, &navigator->checkpoints)
		replay_free(*checkpoint);
	array_free(&navigator->checkpoints);
}

static struct interval *snapshot_for(const struct navigator *navigator, uint64_t clock)
{
	struct interval *interval = timeline_find(timeline_of(navigator), clock);

	while (interval != timeline_of(navigator)->intervals && !interval->is_forced &&
	       !snapshot_is_usable(&interval->snapshot))
		interval = interval->prev;
	return interval;
}

static struct replay *checkpoint_within(const struct navigator *navigator, uint64_t first,
					uint64_t last)
{
	struct replay *best = NULL;

	array_for_each(checkpoint, &navigator->checkpoints)
		if ((*checkpoint)->clock >= (best ? best->clock : first) &&
		    (*checkpoint)->clock <= last && replica_is_alive(&(*checkpoint)->replica))
			best = *checkpoint;
	return best;
}

/* A new replay at the latest moment from which `clock` can be reached. */
static int open_before(struct navigator *navigator, uint64_t clock, struct replay **replay)
{
	struct interval *interval = snapshot_for(navigator, clock);
	struct replay *checkpoint = checkpoint_within(navigator, interval->start, clock);
	int status = checkpoint ? replay_fork(replay, checkpoint)
				: replay_open(replay, interval, navigator->player.stage.area_range);

	if (status < 0) {
		navigator->player.failed = status == -ESRCH ? interval : NULL;
		error_system(&navigator->player.error, status,
			     status == -ESRCH ? "a snapshot has been killed"
					      : "a replay cannot start");
	}
	return status;
}

static uint64_t distance(uint64_t one, uint64_t other)
{
	return MAX(one, other) - MIN(one, other);
}

/* A checkpoint only saves time, so a failure is no error. */
static void add_checkpoint(struct navigator *navigator)
{
	uint64_t start = clock_now(), here = navigator->current->clock;
	struct replay *checkpoint, **farthest = navigator->checkpoints.items;

	if (navigator->checkpoints.count == MOST_CHECKPOINTS) {
		array_for_each(each, &navigator->checkpoints)
			if (distance((*each)->clock, here) > distance((*farthest)->clock, here))
				farthest = each;
		replay_free(*farthest);
		array_swap_remove(&navigator->checkpoints, farthest - navigator->checkpoints.items);
	}
	if (replay_fork(&checkpoint, navigator->current) == 0 &&
	    !array_push(&navigator->checkpoints, checkpoint))
		replay_free(checkpoint);
	navigator->fork_time = clock_now() - start;
}

static bool is_best_start(const struct navigator *navigator, uint64_t clock)
{
	const struct replay *current = navigator->current;

	return current && !current->is_spoiled && current->clock <= clock &&
	       current->clock >= snapshot_for(navigator, clock)->start &&
	       !checkpoint_within(navigator, current->clock + 1, clock);
}

/* It leaves checkpoints on the way, closer and closer together, for the moves back that may follow.
 */
int navigator_seek(struct navigator *navigator, uint64_t clock, bool is_interruptible)
{
	uint64_t reach = MAX(navigator->fork_time * TICKS_PER_NANOSECOND, SHORTEST_REACH);
	struct player *player = &navigator->player;
	int status = 0;

	if (!is_best_start(navigator, clock)) {
		drop_current(navigator);
		status = open_before(navigator, clock, &navigator->current);
	}
	while (status == 0 && clock - navigator->current->clock > 2 * reach) {
		uint64_t gap = MAX((clock - navigator->current->clock) / CHECKPOINT_RATIO, reach);

		status = player_play(player, &navigator->current, clock - gap, NULL,
				     is_interruptible);
		if (status == 0)
			add_checkpoint(navigator);
	}
	return status ?: player_play(player, &navigator->current, clock, NULL, is_interruptible);
}

/* A run of single steps back gets longer and longer logs. */
static int step_back(struct navigator *navigator, uint64_t clock)
{
	uint64_t length = undo_log_fits(&navigator->undo, navigator->current)
				  ? 2 * navigator->undo_length
				  : 0;

	if (undo_log_rewind(&navigator->undo, navigator->current, clock))
		return 0;
	length = MAX(length, navigator->fork_time / UNDO_STEP_COST + 1);
	navigator->undo_length = length = MIN(length, LONGEST_UNDO);
	length = MIN(length, clock - snapshot_for(navigator, clock)->start);
	return navigator_seek(navigator, clock - length, false)
		       ?: undo_log_play(&navigator->undo, &navigator->player, &navigator->current,
					clock);
}

/* A divergence may come to light only at the end of the interval, so a replay goes there first. */
static int verify(struct navigator *navigator, uint64_t clock)
{
	struct interval *interval = timeline_find(timeline_of(navigator), clock);
	uint64_t end = MIN(interval_end(timeline_of(navigator), interval), navigator->last);
	struct replay *scout = NULL;
	int status;

	if (clock <= interval->verified_until)
		return 0;
	status = open_before(navigator, end - 1, &scout)
			 ?: player_play(&navigator->player, &scout, end, NULL, false);
	replay_free(scout);
	return status;
}

int navigator_go_to(struct navigator *navigator, uint64_t clock)
{
	int status = 0;

	if (clock == navigator->last && navigator->is_live_at_last)
		drop_current(navigator);
	else
		status = (clock + 1 == navigator->clock ? step_back(navigator, clock)
							: navigator_seek(navigator, clock, false))
				 ?: verify(navigator, clock);
	if (status == 0)
		navigator->clock = clock;
	return status ?: ARRIVED;
}

static int arrive(struct navigator *navigator, uint64_t clock, enum arrival arrival)
{
	return navigator_go_to(navigator, clock) ?: (int)arrival;
}

int navigator_forwards(struct navigator *navigator, uint64_t until, struct search *search)
{
	const struct hit *hit = &search->hit;
	uint64_t end = MIN(until, navigator->last);
	int status = navigator_seek(navigator, navigator->clock, false);

	search->ends_at_first = true;
	status = status ?: player_play(&navigator->player, &navigator->current, end, search, true);
	if (status == -EINTR)
		return arrive(navigator, navigator->current->clock, ARRIVED_INTERRUPTED);
	if (status < 0)
		return status;
	if (hit->kind != HIT_NONE)
		return arrive(navigator, hit->tick + (hit->kind == HIT_WATCH), ARRIVED_AT_HIT);
	return arrive(navigator, end, until > end ? ARRIVED_AT_END : ARRIVED);
}

static bool can_hit(const struct navigator *navigator, const struct search *search)
{
	array_for_each(point, search->points)
		if (!stop_point_is_breakpoint(point) || !search->has_no_breakpoints)
			return true;
	return (timeline_of(navigator)->signals & ~search->passed_signals) != 0;
}

/* The windows grow, so a hit that is near is found without stopping at the many before it. */
int navigator_backwards(struct navigator *navigator, uint64_t until, struct search *search)
{
	uint64_t first = MAX(until, timeline_start(timeline_of(navigator)));
	uint64_t end = navigator->clock, width = FIRST_WINDOW;

	while (end > first && can_hit(navigator, search)) {
		uint64_t floor = MAX(snapshot_for(navigator, end - 1)->start, first);
		uint64_t start = end - floor > 2 * width ? end - width : floor;
		int status = navigator_seek(navigator, start, true)
				     ?: player_play(&navigator->player, &navigator->current, end,
						    search, true);

		if (status < 0)
			return status == -EINTR ? arrive(navigator, end, ARRIVED_INTERRUPTED)
						: status;
		if (search->hit.kind != HIT_NONE)
			return arrive(navigator, search->hit.tick, ARRIVED_AT_HIT);
		width = MAX(width, WINDOW_GROWTH * (end - start));
		end = start;
	}
	return arrive(navigator, first, ARRIVED);
}
