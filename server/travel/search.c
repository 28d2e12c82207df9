#include "server/travel/search.h"

#include <errno.h>

enum {
	LARGEST_WATCH = 64, /* more than the debug registers can cover */
};

void search_note(struct search *search, struct hit hit)
{
	if (search && !search_is_over(search) && (!search->only || search->only == hit.tid) &&
	    !(search->follower && search->follower->take_hit(search->follower, &hit)))
		search->hit = hit;
}

static int read_memory(void *replay, addr_t address, void *data, size_t size)
{
	return memory_read(&((struct replay *)replay)->replica.memory, address, data, size) == size
		       ? 0
		       : -EIO;
}

static int read_register(void *context, unsigned number, uint64_t *value)
{
	struct replay *replay = context;
	uint8_t bytes[ARCH_MAX_REGISTER_SIZE] = { 0 };
	int status = replay_read_register(replay, replay->runner, number, bytes);

	memcpy(value, bytes, sizeof(*value));
	return status;
}

/* A condition that fails is left for the client to judge. Commands ran when it was recorded. */
static bool concerns_client(const struct breakpoint_actions *actions, struct replay *replay)
{
	struct agent_env env = { .context = replay,
				 .read_memory = read_memory,
				 .read_register = read_register };
	uint64_t is_true = actions->conditions.count == 0;
	struct error error;

	array_for_each(condition, &actions->conditions)
		if (!is_true && agent_run(condition, &env, &is_true, &error) < 0)
			return true;
	return is_true && actions->commands.count == 0;
}

void search_breakpoints(struct search *search, struct replay *replay)
{
	struct thread_state *thread = replay_thread(replay, replay->runner);

	if (!search || search->has_no_breakpoints || !thread || replay->clock < search->first_tick)
		return;
	array_for_each(point, search->points)
		if (stop_point_is_breakpoint(point) &&
		    point->watch.range.start == *travel_pc(&thread->general) &&
		    concerns_client(&point->actions, replay))
			search_note(search, (struct hit){ HIT_BREAKPOINT, replay->clock,
							  thread->tid, .watch = point->watch });
}

void search_patches(struct search *search, const struct travel_event *event, addr_t pc)
{
	if (!search || !travel_event_ticks(event))
		return;
	array_for_each(point, search->points)
		array_for_each(patch, &event->patches)
			if (!stop_point_is_breakpoint(point) &&
			    range_overlaps(point->watch.range,
					   range_at(patch->address, patch->blob->size)))
				search_note(search, (struct hit){ HIT_WATCH, event->clock,
								  event->tid, .watch = point->watch,
								  .pc = pc, .is_uncertain = true });
}

void search_signal(struct search *search, const struct travel_event *event)
{
	if (search && event->signal && event->clock >= search->first_signal_tick &&
	    !(search->passed_signals & signal_bit(event->signal->si_signo)))
		search_note(search, (struct hit){ HIT_SIGNAL, event->clock, event->tid,
						  .signal = *event->signal });
}

void search_changes(struct search *search, struct replay *one, struct replay *other, uint64_t tick)
{
	uint8_t before[LARGEST_WATCH], after[LARGEST_WATCH];
	pid_t tid = one->runner ?: other->runner;
	struct thread_state *thread = replay_thread(one, tid);
	addr_t pc = thread ? *travel_pc(&thread->general) - one->replica.arch->syscall_size : 0;

	if (!search)
		return;
	array_for_each(point, search->points) {
		struct range range = point->watch.range;
		size_t size = MIN(range_size(range), sizeof(before));

		if (!stop_point_is_breakpoint(point) &&
		    read_memory(one, range.start, before, size) == 0 &&
		    read_memory(other, range.start, after, size) == 0 &&
		    memcmp(before, after, size) != 0)
			search_note(search, (struct hit){ HIT_WATCH, tick, tid,
							  .watch = point->watch, .pc = pc });
	}
}

struct stop_point *stop_points_find(const stop_point_list *points, struct watch watch)
{
	array_for_each(point, points)
		if (point->watch.kind == watch.kind &&
		    point->watch.range.start == watch.range.start &&
		    (stop_point_is_breakpoint(point) || point->watch.range.end == watch.range.end))
			return point;
	return NULL;
}

void stop_points_clear(stop_point_list *points, struct watch watch)
{
	struct stop_point *point = stop_points_find(points, watch);

	if (!point)
		return;
	breakpoint_actions_free(&point->actions);
	array_swap_remove(points, point - points->items);
}

int stop_points_set(stop_point_list *points, struct watch watch, struct breakpoint_actions *actions)
{
	if (watch.kind <= WATCH_EXECUTE)
		stop_points_clear(points, watch);
	if (points->count < BREAKPOINT_LIMIT &&
	    array_push(points, (struct stop_point){ watch, *actions }))
		return 0;
	breakpoint_actions_free(actions);
	return -ENOMEM;
}

void stop_points_free(stop_point_list *points)
{
	array_for_each(point, points)
		breakpoint_actions_free(&point->actions);
	array_free(points);
}
