#include "server/saved/branches.h"

enum {
	MOST_WORDS = 1 << 26,	/* of a journal; a batch ends long before */
	SHORTEST_SKIP = 1 << 22 /* in ticks; less is played through */
};

static struct traced_thread *find_thread(const struct branches *branches, pid_t tid)
{
	struct traced_thread *thread;

	HASH_FIND_INT(branches->threads, &tid, thread);
	return thread;
}

static struct traced_thread *add_thread(struct branches *branches, pid_t tid, uint64_t reach)
{
	struct traced_thread *thread = find_thread(branches, tid);

	if (thread || !(thread = malloc(sizeof(*thread))))
		return thread;
	*thread = (struct traced_thread){ tid, reach, .start = UINT64_MAX };
	HASH_ADD_INT(branches->threads, tid, thread);
	if (HASH_ADDED(thread))
		return thread;
	free(thread);
	return NULL;
}

/* Turns come newest first, and so do the stretches for now. */
static bool plan_turn(struct branches *branches, const struct branch_request *request, pid_t tid,
		      struct range turn, range_list *stretches)
{
	struct range *last = stretches->count > 0 ? &stretches->items[stretches->count - 1] : NULL;
	struct traced_thread *thread;
	uint64_t length;

	turn.end = MIN(turn.end, request->moments.end);
	if (turn.start >= turn.end)
		return true;
	thread = request->tids.count > 0 ? find_thread(branches, tid)
					 : add_thread(branches, tid, request->reach);
	if (!thread)
		return request->tids.count > 0;
	length = MIN(MIN(range_size(turn), thread->left),
		     turn.end - MIN(turn.end, request->moments.start));
	thread->is_cut |= length < range_size(turn);
	if (length == 0)
		return true;
	thread->left -= length;
	thread->start = turn.start = turn.end - length;
	if (!last || last->start - turn.end >= SHORTEST_SKIP)
		return array_push(stretches, turn);
	last->start = turn.start;
	return true;
}

static int compare_moments(const void *a, const void *b)
{
	return order_of(*(const uint64_t *)a, *(const uint64_t *)b);
}

bool branches_plan(struct branches *branches, const struct branch_request *request,
		   range_list *stretches)
{
	const struct timeline *timeline = branches->navigator->player.timeline;
	const struct interval *interval = NULL;
	uint64_t end = timeline->clock;
	bool has_memory = true;

	branches->format = request->format;
	array_for_each(tid, &request->tids)
		has_memory = has_memory && add_thread(branches, *tid, request->reach);
	while (has_memory && interval != timeline->intervals) {
		interval = interval ? interval->prev : timeline_newest(timeline);
		for (size_t i = interval->events.count + 1; has_memory && i-- > 0;) {
			const struct travel_event *event =
				i ? &interval->events.items[i - 1] : NULL;
			struct range turn = { event ? event->clock : interval->start, end };

			has_memory = plan_turn(branches, request,
					       event ? event->runner : interval->runner, turn,
					       stretches);
			end = turn.start;
		}
	}
	ranges_merge(stretches);
	for (struct traced_thread *thread = branches->threads; thread; thread = thread->hh.next)
		has_memory &= array_push(&branches->starts, thread->start);
	array_sort(&branches->starts, compare_moments);
	return has_memory;
}

uint64_t branches_next_start(const struct branches *branches, uint64_t clock)
{
	size_t index = array_lower_bound(&branches->starts, start, *start <= clock);

	return index < branches->starts.count ? branches->starts.items[index] : UINT64_MAX;
}

/* Times are known at events, and estimated between. A call that ends at the next one may wait. */
static uint64_t estimate_time(const struct replay *replay)
{
	const struct interval *interval = replay->interval;
	const struct travel_event *next = replay_next_event(replay);
	const struct travel_event *last =
		replay->next_event > 0 ? &interval->events.items[replay->next_event - 1] : NULL;
	uint64_t start = last ? last->clock + travel_event_ticks(last) : interval->start;
	uint64_t time = last ? last->time : interval->time, ticks = replay->clock - start;
	uint64_t gap = next ? next->time - MIN(next->time, time) : 0;

	if (!next || next->is_at_call || next->clock <= start)
		return time + MIN(ticks, gap);
	return time + (uint64_t)((double)gap * (double)ticks / (double)(next->clock - start));
}

static bool begin_history(struct branches *branches, struct traced_thread *thread, addr_t pc)
{
	struct replay *replay = branches->navigator->current;
	struct history *history =
		archive_add_replayed(branches->archive, branches->pid, thread->tid);

	if (!history || journal_init(&history->copy, branches->navigator->player.stage.cache.blocks,
				     MOST_WORDS, thread->pc ?: pc) < 0)
		return false;
	history->journal = &history->copy;
	history->journal->marks = thread->marks;
	history->arch = replay->replica.arch;
	history->request = (struct trace_request){ branches->format, .size = UINT32_MAX };
	history->start = thread->pc ?: pc;
	thread->history = history;
	journal_add_time(history->journal, estimate_time(replay));
	return true;
}

struct journal *branches_journal(struct branches *branches)
{
	struct replay *replay = branches->navigator->current;
	struct traced_thread *thread = find_thread(branches, replay->runner);
	struct thread_state *state = replay_thread(replay, replay->runner);

	if (!thread || !state || replay->clock < thread->start)
		return NULL;
	if (!thread->history && !begin_history(branches, thread, *travel_pc(&state->general))) {
		branches->has_failed = true;
		return NULL;
	}
	journal_sync(thread->history->journal, *travel_pc(&state->general));
	return thread->history->journal;
}

static void add_time(struct branches *branches, struct traced_thread *thread)
{
	if (thread && thread->history)
		journal_add_time(thread->history->journal,
				 estimate_time(branches->navigator->current));
}

void branches_before(struct branches *branches)
{
	struct replay *replay = branches->navigator->current;
	const struct travel_event *next = replay_next_event(replay);
	struct traced_thread *runner =
		branches_journal(branches) ? find_thread(branches, replay->runner) : NULL;

	if (runner != branches->runner && replay->clock == branches->clock)
		add_time(branches, branches->runner);
	if (runner != branches->runner || next != branches->timed ||
	    (next && next->clock == replay->clock))
		add_time(branches, runner);
	branches->timed = next;
	branches->runner = runner;
	branches->clock = replay->clock;
	branches->has_run_blocks = false;
}

void branches_ran(struct branches *branches, const struct block *block, unsigned count, addr_t next)
{
	branches->has_run_blocks = true;
	branches->words += 2;
	if (branches->runner)
		journal_add_run(branches->runner->history->journal, block, count, next);
}

/* An instruction that repeats counts once, when it is done. */
void branches_after(struct branches *branches, const struct travel_event *event)
{
	struct replay *replay = branches->navigator->current;
	struct traced_thread *runner = branches->runner;
	struct thread_state *state = runner ? replay_thread(replay, runner->tid) : NULL;
	bool has_ticked = replay->clock > branches->clock;
	struct journal *journal = runner ? runner->history->journal : NULL;
	const struct block *block;
	addr_t next;

	branches->clock = replay->clock;
	if (!runner || !has_ticked || branches->has_run_blocks ||
	    (event && event->kind >= TRAVEL_RESTART))
		return;
	next = state ? *travel_pc(&state->general)
		     : journal->pc + replay->replica.arch->syscall_size;
	if (event && next == journal->pc)
		return;
	block = stage_block_for_step(&branches->navigator->player.stage, replay, journal->pc);
	journal_add_step(journal, block, next);
	journal_close(journal);
	branches->words += 4;
}

void branches_end_batch(struct branches *branches)
{
	add_time(branches, branches->runner);
	for (struct traced_thread *thread = branches->threads; thread; thread = thread->hh.next) {
		if (!thread->history)
			continue;
		journal_close(thread->history->journal);
		thread->pc = thread->history->journal->pc;
		thread->marks = thread->history->journal->marks;
		thread->history = NULL;
	}
	branches->runner = NULL;
	branches->words = 0;
}

void branches_free(struct branches *branches)
{
	hash_drain(thread, branches->threads)
		free(thread);
	array_free(&branches->starts);
}
