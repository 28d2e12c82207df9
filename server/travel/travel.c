#include "server/travel/travel.h"

#include <inttypes.h>

#include "server/process/watchpoint.h"
#include "server/travel/capture.h"
#include "server/travel/log.h"
#include "server/travel/members.h"
#include "server/travel/recorder.h"

enum {
	MOST_STEPS_IN_RANGE = 10000,
};

static bool copy_programs(const struct breakpoint_actions *from, struct breakpoint_actions *to)
{
	*to = (struct breakpoint_actions){ .outlives_client = from->outlives_client };
	for (size_t i = 0; i < from->conditions.count + from->commands.count; i++) {
		bool is_command = i >= from->conditions.count;
		struct agent_program program =
			is_command ? from->commands.items[i - from->conditions.count]
				   : from->conditions.items[i];
		uint8_t *code = malloc(program.size);

		if (code)
			program.code = memcpy(code, program.code, program.size);
		if (!code || !(is_command ? array_push(&to->commands, program)
					  : array_push(&to->conditions, program))) {
			free(code);
			return false;
		}
	}
	return true;
}

/* The real program keeps none of the client's breakpoints while the client is away. */
static void take_points(struct travel *travel, struct space *space)
{
	struct breakpoint_actions actions;

	array_for_each(each, &space->breakpoints) {
		if (!(*each)->for_client)
			continue;
		copy_programs(&(*each)->actions, &actions);
		stop_points_set(&travel->points,
				(struct watch){ .range = range_at((*each)->address, 1) }, &actions);
	}
	array_for_each(watch, &space->watches)
		stop_points_set(&travel->points, *watch, &(struct breakpoint_actions){ 0 });
	array_for_each(point, &travel->points)
		if (!point->watch.kind)
			breakpoint_clear_for_client(space, point->watch.range.start);
	watchpoints_remove_all(space);
}

static void give_back_points(struct travel *travel)
{
	struct process *process = process_find(travel->tracer, travel->pid);
	struct thread *thread =
		process && !process->is_leaving ? process_live_thread(process) : NULL;

	array_for_each(point, &travel->points) {
		if (thread && point->watch.kind) {
			watchpoint_insert(thread, point->watch);
		} else if (thread) {
			breakpoint_set_for_client(process->space, point->watch.range.start,
						  &point->actions);
			point->actions = (struct breakpoint_actions){ 0 };
		}
	}
	stop_points_free(&travel->points);
}

static void leave_past(struct travel *travel)
{
	if (travel->is_in_past)
		give_back_points(travel);
	travel->is_in_past = false;
}

void travel_end_visit(struct travel *travel)
{
	struct player *player = &travel->navigator.player;

	leave_past(travel);
	navigator_clear(&travel->navigator);
	memory_check_free(&player->live_check);
	player->live = NULL;
	travel->is_visiting = false;
}

static void on_thread_born(void *travel, struct thread *thread)
{
	recorder_on_thread_born(&((struct travel *)travel)->recording, thread);
}

static void on_thread_leaving(void *context, struct thread *thread)
{
	struct travel *travel = context;

	if (!member_of(thread) || member_of(thread)->recording != &travel->recording)
		return;
	travel->navigator.player.live = NULL;
	travel->navigator.is_live_at_last = false;
	if (thread->process->is_leaving)
		travel_stop(travel);
	else
		recorder_on_thread_leaving(&travel->recording, thread);
}

struct travel *travel_create(struct tracer *tracer)
{
	struct travel *travel = calloc(1, sizeof(*travel));

	if (!travel)
		return NULL;
	travel->tracer = tracer;
	travel->navigator.player.timeline = &travel->recording.timeline;
	hook_add(&tracer->hooks.thread_born, &travel->born_hook, on_thread_born, travel);
	hook_add(&tracer->hooks.thread_leaving, &travel->leaving_hook, on_thread_leaving, travel);
	return travel;
}

void travel_stop(struct travel *travel)
{
	travel_end_visit(travel);
	stage_close(&travel->navigator.player.stage);
	members_dismiss(&travel->recording);
	travel->client_memory = (struct range){ 0 };
	travel->pid = 0;
}

void travel_free(struct travel *travel)
{
	if (!travel)
		return;
	travel_stop(travel);
	LL_DELETE(travel->tracer->hooks.thread_born, &travel->born_hook);
	LL_DELETE(travel->tracer->hooks.thread_leaving, &travel->leaving_hook);
	buffer_free(&travel->recording.notices);
	free(travel);
}

int travel_start(struct travel *travel, struct process *process, uint64_t limit, bool shuffles,
		 struct error *error)
{
	struct recording *recording = &travel->recording;
	int status;

	if (recording->process && recording->process != process)
		return error_set(error, -EBUSY, "it is on for process %d already", travel->pid);
	recording->shuffles = shuffles;
	if (recording->process)
		return 0;
	travel_stop(travel);
	recording->timeline.limit = limit;
	recording->timeline.clock = 0;
	recording->counts = (struct recording_counts){ 0 };
	recording->last_notice.text[0] = '\0';
	recording->has_said_full = false;
	if ((status = recorder_start(recording, process, error)) == 0)
		travel->pid = process->pid;
	return status;
}

uint64_t travel_when(const struct travel *travel)
{
	return travel->is_in_past ? travel->navigator.clock : travel->recording.timeline.clock;
}

bool travel_open_stage(struct travel *travel)
{
	const struct workspace *workspace = &travel->recording.workspace;
	struct stage *stage = &travel->navigator.player.stage;
	struct range half = workspace_half(workspace, true);

	if (stage->timeline && travel->stage_version == workspace->version) {
		stage_refresh(stage);
		return true;
	}
	stage_close(stage);
	travel->stage_version = workspace->version;
	return stage_open(stage, &travel->recording.timeline,
			  workspace->arena.cache_view + range_size(half), half) == 0;
}

static bool prepare_visit(struct travel *travel)
{
	struct recording *recording = &travel->recording;
	struct navigator *navigator = &travel->navigator;
	struct timeline *timeline = &recording->timeline;

	if (held_files_have_changed(&timeline->files))
		recording_start_afresh(recording, "a file that the program had mapped has changed");
	if (!recorder_catch_up(recording) || !travel_open_stage(travel))
		return false;
	navigator->is_live_at_last = recording->space != NULL;
	/* What an unknown call did is in no snapshot yet. */
	navigator->last = timeline->clock - (recording->needs_snapshot && !recording->space);
	if (recording->space && !recording->needs_snapshot &&
	    capture_check(recording, &navigator->player.live_check))
		navigator->player.live = recording->space;
	travel->is_visiting = true;
	return true;
}

bool travel_begin_visit(struct travel *travel)
{
	if (travel->is_in_past)
		return true;
	/* The client may have changed the present since it came back. */
	if (travel->is_visiting) {
		memory_check_free(&travel->navigator.player.live_check);
		travel->navigator.player.live = NULL;
	}
	if (!prepare_visit(travel)) {
		travel_end_visit(travel);
		return false;
	}
	if (travel->recording.space)
		take_points(travel, travel->recording.space);
	travel->navigator.clock = travel->navigator.last;
	travel->is_in_past = true;
	return true;
}

void travel_note_edit(struct travel *travel, pid_t tid)
{
	const struct thread_state *thread = replay_thread(travel_replay(travel), tid);

	if (thread && travel->diverted != tid) {
		travel->diverted = tid;
		travel->undiverted = thread->general;
	}
}

/* A client calls a function by changing the PC and the stack pointer, and puts them back after. */
bool travel_is_diverted(struct travel *travel)
{
	struct replay *replay = travel_replay(travel);
	struct thread_state *thread = replay ? replay_thread(replay, travel->diverted) : NULL;

	return thread && (*travel_pc(&thread->general) != *travel_pc(&travel->undiverted) ||
			  *travel_sp(&thread->general) != *travel_sp(&travel->undiverted));
}

static int divert(struct travel *travel, const struct move *move, struct search *search)
{
	int status;

	search->ends_at_first = true;
	search->first_tick = search->only = 0;
	status = player_divert(&travel->navigator.player, travel_replay(travel), travel->diverted,
			       move->kind == MOVE_STEP, search, &travel->recording.notices);
	if (status == -EINTR)
		return ARRIVED_INTERRUPTED;
	if (status == 0)
		return search->hit.kind == HIT_NONE ? ARRIVED : ARRIVED_AT_HIT;
	recording_say(&travel->recording, "the copy of the program failed: %s", strerror(-status));
	travel->diverted = 0;
	return navigator_go_to(&travel->navigator, travel->navigator.clock) ?: ARRIVED_INTERRUPTED;
}

static bool is_in_range(struct travel *travel, const struct move *move)
{
	struct replay *replay = travel_replay(travel);
	struct thread_state *thread = replay ? replay_thread(replay, move->tid) : NULL;

	return thread && range_contains(move->range, *travel_pc(&thread->general));
}

/* The other threads do what they did in between. A thread that never runs again cannot step. */
static int step_forwards(struct travel *travel, const struct move *move, struct search *search)
{
	struct navigator *navigator = &travel->navigator;
	int arrival, steps = 0;
	uint64_t tick;

	search->passed_signals = 0;
	do {
		if (!timeline_next_tick(navigator->player.timeline, move->tid, navigator->clock,
					&tick))
			tick = navigator->last;
		search->has_no_breakpoints = steps == 0 && tick == navigator->clock;
		arrival = navigator_forwards(navigator, tick + 1, search);
	} while (arrival == ARRIVED && is_in_range(travel, move) && ++steps < MOST_STEPS_IN_RANGE);
	return arrival;
}

static int step_backwards(struct travel *travel, const struct move *move, struct search *search)
{
	struct navigator *navigator = &travel->navigator;
	struct timeline *timeline = navigator->player.timeline;
	uint64_t tick;

	if (!timeline_previous_tick(timeline, move->tid, navigator->clock, &tick)) {
		bool stays = navigator->clock > timeline_start(timeline);

		return navigator_go_to(navigator,
				       stays ? navigator->clock : timeline_start(timeline))
			       ?: ARRIVED_AT_BEGIN;
	}
	search->has_no_breakpoints = true;
	search->passed_signals = UINT64_MAX;
	search->only = move->tid;
	return navigator_backwards(navigator, tick, search);
}

static int make_move(struct travel *travel, const struct move *move, struct search *search)
{
	struct navigator *navigator = &travel->navigator;
	struct player *player = &navigator->player;

	if (held_files_have_changed(&player->timeline->files)) {
		player->failed = timeline_newest(player->timeline);
		return error_set(&player->error, -ESTALE,
				 "a file that the program had mapped has changed");
	}
	if (move->kind != MOVE_TO && !move->is_backwards && travel_is_diverted(travel))
		return divert(travel, move, search);
	travel->diverted = 0;
	if (move->kind == MOVE_TO)
		return navigator_go_to(navigator, MIN(move->clock, navigator->last));
	if (move->is_backwards) {
		search->first_tick = search->first_signal_tick = 0;
		return move->kind == MOVE_STEP ? step_backwards(travel, move, search)
					       : navigator_backwards(navigator, 0, search) ?: ARRIVED_AT_BEGIN;
	}
	return move->kind == MOVE_STEP ? step_forwards(travel, move, search)
				       : navigator_forwards(navigator, UINT64_MAX, search);
}

/*
 * After the navigator has failed, drops what cannot be reached or trusted any more, and goes to the
 * oldest moment that is left. Returns as the navigator does, or -ENOENT if there is none.
 */
static int recover(struct travel *travel)
{
	struct navigator *navigator = &travel->navigator;
	struct recording *recording = &travel->recording;
	struct timeline *timeline = &recording->timeline;

	navigator_clear(navigator);
	if (!navigator->player.failed) {
		recording_say(recording, "%s", navigator->player.error.text);
		return navigator->is_live_at_last
			       ? navigator_go_to(navigator, navigator->last) ?: ARRIVED_AT_END
			       : -ENOENT;
	}
	timeline_drop_through(timeline, navigator->player.failed);
	navigator->player.failed = NULL;
	recording->counts.failed_replays++;
	recording->needs_snapshot |= !timeline->intervals;
	recording_say(recording, "%s; the history now starts at moment %" PRIu64,
		      navigator->player.error.text, timeline_start(timeline));
	if (!timeline->intervals && !navigator->is_live_at_last)
		return -ENOENT;
	stage_refresh(&navigator->player.stage);
	return navigator_go_to(navigator, timeline_start(timeline)) ?: ARRIVED_AT_BEGIN;
}

static pid_t thread_to_report(const struct travel *travel, const struct move *move,
			      const struct outcome *outcome)
{
	const struct replay *replay = travel_replay(travel);
	pid_t wanted = outcome->arrival == ARRIVED_AT_HIT ? outcome->hit.tid : move->tid;

	if (travel->diverted)
		return travel->diverted;
	if (!replay)
		return wanted;
	if (replay_thread(replay, wanted) &&
	    (outcome->arrival == ARRIVED_AT_HIT || move->kind == MOVE_STEP || move->is_alone))
		return wanted;
	if (replay_thread(replay, replay->runner) || replay->threads.count == 0)
		return replay->runner;
	return replay->threads.items[0].tid;
}

bool travel_move(struct travel *travel, const struct move *move, struct outcome *outcome)
{
	struct navigator *navigator = &travel->navigator;
	struct search search = { .points = &travel->points,
				 .passed_signals = travel->tracer->policy.passed_signals,
				 .only = move->is_alone ? move->tid : 0,
				 .first_tick = navigator->clock + 1,
				 .first_signal_tick = navigator->clock + travel->has_seen_signal };
	int arrival = make_move(travel, move, &search);

	while (arrival < 0 && arrival != -ENOENT)
		arrival = recover(travel);
	if (arrival < 0)
		return false;
	*outcome = (struct outcome){ arrival, search.hit, 0 };
	outcome->tid = thread_to_report(travel, move, outcome);
	if (!travel->diverted)
		travel->has_seen_signal =
			(arrival == ARRIVED_AT_HIT && search.hit.kind == HIT_SIGNAL) ||
			(move->is_backwards && move->kind == MOVE_STEP);
	if (!travel_replay(travel))
		leave_past(travel);
	return true;
}
