#include "server/travel/player.h"

#include <inttypes.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/log.h"
#include "server/ptrace/registers.h"

enum {
	BETWEEN_LOOKS = 20000000, /* in nanoseconds */
	STOPS_BEFORE_SHARING = 64,
	MOST_STALLS = 1000, /* stops at one moment; a few are for translating */
	MOST_OUTPUT = 64 << 10,
};

static int diverge(struct player *player, const struct replay *replay, const char *how)
{
	struct thread_state *runner = replay_thread(replay, replay->runner);
	const struct input *input = replay_next_input(replay);
	const struct travel_event *event = replay_next_event(replay);

	log_debug("time travel: thread %d diverged at %#" PRIx64 ", moment %" PRIu64
		  "; next input at %" PRIu64 ", next event of kind %d at %" PRIu64,
		  replay->runner, runner ? *travel_pc(&runner->general) : 0, replay->clock,
		  input ? input->clock : 0, event ? (int)event->kind : -1,
		  event ? event->clock : 0);
	return error_set(&player->error, -EILSEQ, "a replay diverged by moment %" PRIu64 ": %s",
			 replay->clock, how);
}

/* The instruction ran when it was recorded, so SIGILL means that this CPU is an older one. */
static int explain_fault(struct player *player, struct replay *replay, int signal)
{
	addr_t pc = *travel_pc(&replay_thread(replay, replay->runner)->general);
	uint8_t code[INSN_MAX_SIZE];
	struct buffer name = { 0 };

	if (signal == SIGILL)
		travel_name_instruction(
			code, memory_read(&replay->replica.memory, pc, code, sizeof(code)), &name);
	if (name.size == 0)
		return diverge(player, replay, "it faulted");
	error_set(&player->error, -EILSEQ,
		  "this CPU lacks the instruction %s, which the program ran at 0x%" PRIx64
		  "; replay on a newer one, or record with --cpu",
		  buffer_string(&name), pc);
	buffer_free(&name);
	return -EILSEQ;
}

static bool is_interrupted(struct player *player)
{
	uint64_t now = clock_now();

	if (now < player->next_look || !player->is_interrupted)
		return false;
	player->next_look = now + BETWEEN_LOOKS;
	return player->is_interrupted(player->context);
}

/* Runs as many repetitions as the recording had, as if they were the whole instruction. */
static int repeat(struct player *player, struct replay *replay, const struct travel_event *event,
		  struct search *search)
{
	struct thread_state *thread = replay_thread(replay, replay->runner);
	uint64_t *count = travel_repeat_count(&thread->general);
	int status = RUN_PAUSED, signal;

	if (*travel_pc(&thread->general) != *travel_pc(event->general) ||
	    *count < *travel_repeat_count(event->general))
		return diverge(player, replay, "it is at another instruction");
	*count -= *travel_repeat_count(event->general);
	for (int stalls = 0; status == RUN_PAUSED && replay->clock == event->clock &&
			     !replay->is_spoiled && stalls < MOST_STALLS;
	     stalls++)
		status = stage_run(&player->stage, replay, event->clock + 1, search, &signal);
	return status == RUN_AT_FAULT ? diverge(player, replay, "it faulted") : MIN(status, 0);
}

static int apply_event(struct player *player, struct replay *replay,
		       const struct travel_event *event, struct search *search)
{
	struct thread_state *runner = replay_thread(replay, replay->runner);
	addr_t pc = runner ? *travel_pc(&runner->general) : 0;
	int status = 0;

	if (runner && event->digest &&
	    travel_digest(&runner->general, event->is_at_call) != event->digest)
		return diverge(player, replay, "its registers differ from the recording's");
	if (runner && event->kind == TRAVEL_REPETITIONS)
		status = repeat(player, replay, event, search);
	if (status == 0 && (status = replay_apply(replay, event)) == -EILSEQ)
		return diverge(player, replay,
			       "its mappings or threads differ from the recording's");
	search_patches(search, event, pc);
	return status;
}

static int verify(struct player *player, struct replay *replay)
{
	struct interval *interval = replay->interval, *next = interval->next;
	const struct memory_check *check = next ? &next->snapshot.check : &player->live_check;
	struct memory *memory = &replay->replica.memory;
	addr_t address = 0;
	char how[64];

	if (interval->verified_until >= replay->clock)
		return 0;
	if (check->digest &&
	    check->digest != memory_check_digest(check, memory_source_of_replica(&replay->replica)))
		return diverge(player, replay, "its memory differs from the recording's");
	if (next && !next->is_forced && !check->digest)
		address = memory_check_run(check, memory,
					   memory_source_of_replica(&next->snapshot.replica));
	else if (!next && player->live)
		address = memory_check_run(check, memory, memory_source_of_space(player->live));
	if (address) {
		snprintf(how, sizeof(how), "its memory at 0x%" PRIx64 " differs", address);
		return diverge(player, replay, how);
	}
	interval->verified_until = replay->clock;
	return 0;
}

static int enter_next_interval(struct player *player, struct replay **replay, struct search *search)
{
	struct interval *next = (*replay)->interval->next;
	struct replay *old = *replay, *fresh;
	int status;

	if (!next->is_forced) {
		(*replay)->interval = next;
		(*replay)->next_event = (*replay)->next_input = 0;
		return 0;
	}
	if ((status = replay_open(&fresh, next, player->stage.area_range)) < 0) {
		(*replay)->interval = next;
		return status;
	}
	*replay = fresh;
	search_changes(search, old, fresh, fresh->clock - 1);
	replay_free(old);
	return stage_set_search(&player->stage, fresh, search);
}

/* Applies all that belongs to the replay's moment and takes no tick. */
static int complete_moment(struct player *player, struct replay **replay, struct search *search)
{
	int status = 0;

	while (status == 0) {
		const struct travel_event *event = replay_next_event(*replay);
		const struct input *input = replay_next_input(*replay);
		uint64_t clock = (*replay)->clock;

		if ((event && event->clock < clock) || (input && input->clock < clock) ||
		    clock > interval_end(player->timeline, (*replay)->interval))
			return diverge(player, *replay, "it has passed a recorded event");
		if (event && event->clock == clock && !travel_event_ticks(event))
			status = apply_event(player, *replay, event, search);
		else if (event || clock < interval_end(player->timeline, (*replay)->interval) ||
			 (status = verify(player, *replay)) < 0 || !(*replay)->interval->next)
			break;
		else
			status = enter_next_interval(player, replay, search);
	}
	return status;
}

static int replay_remapping_call(struct player *player, struct replay *replay,
				 const struct call_input *input)
{
	struct general *general = &replay_thread(replay, replay->runner)->general;
	struct remap remap = { jit_next_syscall(general), input->result, .fd = -1 };
	bool is_advice =
		remap.call.number == SYS_madvise && remap.call.arguments[2] != MADV_DONTNEED;

	if (remap.call.number != SYS_mmap && remap.call.number != SYS_munmap &&
	    remap.call.number != SYS_mprotect && remap.call.number != SYS_brk &&
	    remap.call.number != SYS_madvise)
		return diverge(player, replay, "it makes another system call");
	if (input->result >= 0 && !is_advice && replay_remap(replay, &remap) < 0)
		return diverge(player, replay, "its mappings differ from the recording's");
	travel_finish_logged_call(general, input);
	replay->next_input += input_size(&input->input);
	replay->clock++;
	return 0;
}

/* A thread stops by itself at a system call, which is cheaper than landing on a limit. */
static uint64_t limit_for(const struct player *player, const struct replay *replay, uint64_t until)
{
	const struct travel_event *event = replay_next_event(replay);

	if (!event)
		return MIN(until, interval_end(player->timeline, replay->interval));
	return MIN(until,
		   event->clock +
			   (event->is_at_call && !event->needs_landing ? JIT_MAX_INSNS + 1 : 0));
}

static int run(struct player *player, struct replay *replay, uint64_t until, struct search *search)
{
	const struct input *input = replay_next_input(replay);
	uint64_t start = replay->clock;
	int signal, end;

	if (!replay_thread(replay, replay->runner))
		return diverge(player, replay, "no thread is running");
	if (input && input->clock == start && (input->size & INPUT_REMAPS) &&
	    input->size >= sizeof(struct call_input))
		return replay_remapping_call(player, replay, (const struct call_input *)input);
	end = stage_run(&player->stage, replay, limit_for(player, replay, until), search, &signal);
	/* Added code can fault where the instruction would not, as under alignment checks. */
	if (end == RUN_AT_FAULT && replay->clock == start && !search_is_over(search))
		end = stage_step(&player->stage, replay, search, &signal);
	if (end <= RUN_PAUSED || replay->clock > start || search_is_over(search))
		return MIN(end, 0);
	return end == RUN_AT_FAULT
		       ? explain_fault(player, replay, signal)
		       : diverge(player, replay, "it asks for an input that was not recorded");
}

static int advance(struct player *player, struct replay *replay, uint64_t until,
		   struct search *search)
{
	const struct travel_event *event = replay_next_event(replay);
	struct follower *follower = search ? search->follower : NULL;
	int status;

	if (event && event->clock > replay->clock)
		event = NULL;
	if (!event || event->kind < TRAVEL_RESTART)
		search_breakpoints(search, replay);
	else
		search_signal(search, event);
	if (search_is_over(search))
		return 0;
	if (follower)
		follower->before(follower);
	status = event ? apply_event(player, replay, event, search)
		       : run(player, replay, until, search);
	if (follower && status == 0)
		follower->after(follower, event);
	return status;
}

/* A stop costs several times less if the stub and the replay share a CPU. */
static bool share_cpu(const struct replay *replay, cpu_set_t *before)
{
	int cpu = sched_getcpu();
	cpu_set_t one;

	if (cpu < 0 || sched_getaffinity(0, sizeof(*before), before) < 0)
		return false;
	CPU_ZERO(&one);
	CPU_SET(cpu, &one);
	return sched_setaffinity(replay->replica.pid, sizeof(one), &one) == 0 &&
	       sched_setaffinity(0, sizeof(one), &one) == 0;
}

int player_play(struct player *player, struct replay **replay, uint64_t until,
		struct search *search, bool is_interruptible)
{
	int status = stage_set_search(&player->stage, *replay, search);
	uint64_t reached = 0, stalls = 0;
	bool shares_cpu = false;
	const char *verdict;
	cpu_set_t cpus;

	player->error.text[0] = '\0';
	for (uint64_t stops = 0; status == 0 && !(*replay)->is_spoiled; stops++) {
		if ((status = complete_moment(player, replay, search)) < 0 ||
		    (*replay)->clock >= until || search_is_over(search))
			break;
		if (stops == STOPS_BEFORE_SHARING)
			shares_cpu = share_cpu(*replay, &cpus);
		stalls = (*replay)->clock == reached ? stalls + 1 : 0;
		reached = (*replay)->clock;
		if (stalls > MOST_STALLS)
			status = diverge(player, *replay, "it gets no further");
		else if (is_interruptible && is_interrupted(player))
			status = -EINTR;
		else
			status = advance(player, *replay, until, search);
	}
	if (shares_cpu) {
		sched_setaffinity(0, sizeof(cpus), &cpus);
		sched_setaffinity((*replay)->replica.pid, sizeof(cpus), &cpus);
	}
	if (status == 0 || status == -EINTR)
		return status;
	(*replay)->is_spoiled = true;
	player->failed = (*replay)->interval;
	if ((*replay)->replica.watchdog &&
	    (verdict = watchdog_take_verdict((*replay)->replica.watchdog)))
		error_set(&player->error, status, "a replay was ended, because %s", verdict);
	if (!player->error.text[0] && status == -EILSEQ)
		diverge(player, *replay, "it does something that the recording did not");
	if (!player->error.text[0])
		error_system(&player->error, status, "a replay failed");
	return status;
}

static long show_output(struct replay *replay, const uint64_t *arguments, struct buffer *output)
{
	size_t size = MIN(arguments[2], MOST_OUTPUT - MIN(output->size, MOST_OUTPUT));
	char *room = buffer_reserve(output, size);

	if (room)
		output->size += memory_read(&replay->replica.memory, arguments[1], room, size);
	return (long)arguments[2];
}

/* Only the calls that a memory allocator needs are made, and only on private memory. */
static long simulate_call(const struct player *player, struct replay *replay,
			  struct syscall_call call, struct buffer *output)
{
	const uint64_t *arguments = call.arguments;
	struct range stage = { player->stage.cache.base, player->stage.area_range.end };

	switch (call.number) {
	case SYS_mmap:
		if ((arguments[3] & (MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED)) !=
		    (MAP_PRIVATE | MAP_ANONYMOUS))
			return -ENOSYS;
		return replay_call(replay, call);
	case SYS_munmap:
	case SYS_mremap:
	case SYS_mprotect:
		if (range_overlaps(range_at(arguments[0], arguments[1]), stage))
			return -EINVAL;
		return replay_call(replay, call);
	case SYS_brk:
		return (long)replay->program_break;
	case SYS_clock_gettime:
	case SYS_getrandom:
		return replay_call(replay, call);
	case SYS_gettid:
		return replay->runner;
	case SYS_write:
		return arguments[0] == STDOUT_FILENO || arguments[0] == STDERR_FILENO
			       ? show_output(replay, arguments, output)
			       : -ENOSYS;
	default:
		return -ENOSYS;
	}
}

static void note_fault(struct replay *replay, int signal, struct search *search)
{
	struct hit hit = { HIT_SIGNAL, replay->clock, replay->runner, .signal.si_signo = signal };
	struct tracee tracee = replica_as_tracee(&replay->replica);

	if (signal != SIGKILL)
		tracee_get_siginfo(&tracee, &hit.signal);
	search_note(search, hit);
}

static int divert_once(struct player *player, struct replay *replay, uint64_t limit,
		       struct search *search, struct buffer *output)
{
	struct general *general = &replay_thread(replay, replay->runner)->general;
	uint64_t start = replay->clock;
	int signal, end = stage_run(&player->stage, replay, limit, NULL, &signal);
	struct syscall_call call = jit_next_syscall(general);

	/* The stop is dealt with once it is where a run starts, after any breakpoint there. */
	if (end <= RUN_PAUSED || replay->clock > start)
		return MIN(end, 0);
	if (end != RUN_AT_CALL)
		end = stage_step(&player->stage, replay, NULL, &signal);
	if (end == RUN_AT_FAULT) {
		note_fault(replay, signal, search);
	} else if (end == RUN_AT_CALL &&
		   (call.number == SYS_exit || call.number == SYS_exit_group)) {
		note_fault(replay, SIGKILL, search);
	} else if (end == RUN_AT_CALL) {
		travel_finish_call(general, simulate_call(player, replay, call, output));
		replay->clock++;
	}
	return MIN(end, 0);
}

int player_divert(struct player *player, struct replay *replay, pid_t tid, bool is_step,
		  struct search *search, struct buffer *output)
{
	uint64_t start = replay->clock;
	int status = stage_set_search(&player->stage, replay, search);

	replay->runner = tid;
	while (status == 0 && !search_is_over(search) && !(is_step && replay->clock > start)) {
		search_breakpoints(search, replay);
		if (!search_is_over(search))
			status = is_interrupted(player)
					 ? -EINTR
					 : divert_once(player, replay,
						       is_step ? start + 1 : UINT64_MAX, search,
						       output);
	}
	replay->clock = start;
	return status;
}
