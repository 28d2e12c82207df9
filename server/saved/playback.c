#include "server/saved/playback.h"

#include "base/clock.h"
#include "server/tracepoint/collect.h"

enum {
	BATCH_NANOSECONDS = 200000000,
	MOST_WORDS = 1 << 22,
	MOST_WRITES = 1 << 14,
};

static struct playback *playback_of(struct follower *follower)
{
	return CONTAINER_OF(follower, struct playback, follower);
}

static size_t read_memory(void *replay, addr_t address, void *data, size_t size)
{
	return memory_read(&((struct replay *)replay)->replica.memory, address, data, size);
}

static int read_register(void *replay, unsigned number, void *value)
{
	return replay_read_register(replay, ((struct replay *)replay)->runner, number, value);
}

/* A hit has its place in a branch history, so it counts only where its thread is traced. */
static void hit_tracepoints(struct playback *playback, const struct hit *hit)
{
	struct journal *journal = playback->traces ? branches_journal(&playback->branches) : NULL;
	struct replayed_thread thread = { hit->tid,    hit->watch.range.start,
					  .mark = -1,  travel_replay(playback->travel),
					  read_memory, read_register };

	if (journal)
		thread.mark = (int64_t)journal_add_mark(journal);
	if (journal || !playback->traces)
		experiment_take_replayed_hit(playback->experiment, &thread);
}

/* The points of tracepoints have no size, which tells them from the client's breakpoints. */
static bool take_hit(struct follower *follower, const struct hit *hit)
{
	struct playback *playback = playback_of(follower);

	if (hit->kind == HIT_WATCH)
		writes_take_hit(&playback->writes, travel_replay(playback->travel), hit);
	else if (range_size(hit->watch.range) == 0)
		hit_tracepoints(playback, hit);
	else
		return false;
	return true;
}

/* A replay can stop more than once at a moment, and its breakpoints count only the first time. */
static void before(struct follower *follower)
{
	struct playback *playback = playback_of(follower);
	struct replay *replay = travel_replay(playback->travel);

	playback->search.first_tick = replay->clock + 1;
	if (range_size(playback->writes.range) > 0)
		writes_look(&playback->writes, replay);
	if (playback->traces)
		branches_before(&playback->branches);
}

static void after(struct follower *follower, const struct travel_event *event)
{
	if (playback_of(follower)->traces)
		branches_after(&playback_of(follower)->branches, event);
}

static void ran(struct follower *follower, const struct block *block, unsigned count, addr_t next)
{
	branches_ran(&playback_of(follower)->branches, block, count, next);
}

int playback_start(struct playback *playback, struct travel *travel, struct experiment *experiment,
		   struct archive *archive, const struct playback_request *request,
		   struct error *error)
{
	struct stage *stage = &travel->navigator.player.stage;
	const struct arch *arch = travel_replay(travel)->replica.arch;
	struct watch watch = { WATCH_WRITE, request->watched };

	*playback = (struct playback){
		.travel = travel,
		.experiment = experiment,
		.follower = { take_hit, before, after, ran },
		.search = { .points = &playback->points,
			    .passed_signals = UINT64_MAX,
			    .ends_at_first = true,
			    .follower = &playback->follower },
		.end = request->branches.moments.end,
		.next_placement = request->tells_code ? 0 : SIZE_MAX,
		.traces = request->branches.reach > 0,
		.branches = { &travel->navigator, archive, .pid = travel->pid },
		.writes.range = request->watched,
	};
	if (range_size(watch.range) > PLAYBACK_MOST_WATCHED ||
	    (range_size(watch.range) > 0 && arch->check_watches(arch, &watch, 1) < 0))
		return error_set(error, -E2BIG,
				 "the CPU can watch only %d bytes, and fewer if they are unaligned",
				 PLAYBACK_MOST_WATCHED);
	stage->logs_blocks = playback->traces;
	stage_refresh(stage);
	if (playback->traces
		    ? !branches_plan(&playback->branches, &request->branches, &playback->stretches)
		    : !array_push(&playback->stretches, request->branches.moments))
		return error_no_memory(error);
	return 0;
}

static bool add_point(stop_point_list *points, struct watch watch)
{
	return stop_points_find(points, watch) ||
	       array_push(points, (struct stop_point){ .watch = watch });
}

/* Tracepoints come first, as a breakpoint of the client's ends the search. */
static bool gather_points(struct playback *playback)
{
	stop_point_list *points = &playback->points;
	bool has_memory = true;

	points->count = 0;
	array_for_each(each, &playback->experiment->tracepoints)
		if ((*each)->is_armed)
			has_memory &= add_point(
				points,
				(struct watch){ .range = range_at((*each)->id.address, 0) });
	if (range_size(playback->writes.range) > 0)
		has_memory &=
			add_point(points, (struct watch){ WATCH_WRITE, playback->writes.range });
	array_for_each(point, &playback->travel->points)
		has_memory &= array_push(points, *point);
	return has_memory;
}

static bool is_batch_full(void *context)
{
	const struct playback *playback = context;

	return clock_now() > playback->deadline || playback->branches.words > MOST_WORDS ||
	       playback->writes.list.count > MOST_WRITES;
}

static const struct placement *next_placement(const struct playback *playback)
{
	const placement_list *all = &playback->travel->recording.timeline.placements;

	return playback->next_placement < all->count ? &all->items[playback->next_placement] : NULL;
}

/* A run belongs to one thread, so it must end where the tracing of that thread begins. */
static uint64_t next_pause(const struct playback *playback, struct range stretch)
{
	const struct placement *placement = next_placement(playback);
	uint64_t until = MIN(stretch.end, placement ? placement->clock : UINT64_MAX);

	return MIN(until, branches_next_start(&playback->branches, playback->clock));
}

static int play_stretch(struct playback *playback, struct range stretch)
{
	struct navigator *navigator = &playback->travel->navigator;
	int status = navigator_seek(navigator, playback->clock, true);

	if (status < 0)
		return status;
	status = player_play(&navigator->player, &navigator->current, next_pause(playback, stretch),
			     &playback->search, true);
	if (status == 0 || status == -EINTR)
		playback->clock = navigator->current->clock;
	return status;
}

/* What has been collected is true only once the replay has been checked, beyond the end. */
static int play_batch(struct playback *playback)
{
	struct navigator *navigator = &playback->travel->navigator;

	while (playback->next_stretch < playback->stretches.count) {
		struct range stretch = playback->stretches.items[playback->next_stretch];
		int status;

		playback->clock = MAX(playback->clock, stretch.start);
		playback->placement = next_placement(playback);
		if (playback->placement && playback->placement->clock <= playback->clock) {
			playback->next_placement++;
			return PAUSED_FOR_CODE;
		}
		if (playback->clock >= stretch.end) {
			playback->next_stretch++;
		} else if ((status = play_stretch(playback, stretch)) < 0) {
			return status == -EINTR ? PAUSED_FOR_ROOM : status;
		} else if (search_is_over(&playback->search)) {
			playback->search.first_tick = playback->clock + 1;
			return PAUSED_AT_BREAKPOINT;
		}
	}
	if (playback->traces)
		branches_end_batch(&playback->branches);
	return navigator_go_to(navigator, playback->clock ?: navigator->clock) ?: PAUSED_AT_END;
}

int playback_advance(struct playback *playback, struct error *error)
{
	struct player *player = &playback->travel->navigator.player;
	int pause;

	if (!gather_points(playback))
		return error_no_memory(error);
	archive_drop(playback->branches.archive, playback->travel->pid);
	playback->writes.list.count = 0;
	playback->search.hit.kind = HIT_NONE;
	playback->deadline = clock_now() + BATCH_NANOSECONDS;
	player->is_interrupted = is_batch_full;
	player->context = playback;
	pause = play_batch(playback);
	player->is_interrupted = NULL;
	if (pause < 0)
		return error_set(error, pause, "%s", player->error.text);
	branches_end_batch(&playback->branches);
	return playback->branches.has_failed || playback->writes.has_failed ? error_no_memory(error)
									    : pause;
}

void playback_free(struct playback *playback)
{
	array_free(&playback->points);
	array_free(&playback->stretches);
	array_free(&playback->writes.list);
	branches_free(&playback->branches);
	*playback = (struct playback){ 0 };
}
