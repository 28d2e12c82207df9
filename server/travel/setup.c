#include "server/travel/setup.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "server/ptrace/inject.h"
#include "server/ptrace/status.h"
#include "server/translate/confinement.h"
#include "server/travel/capture.h"
#include "server/travel/log.h"
#include "server/travel/turns.h"
#include "server/travel/volatile.h"

enum {
	MOST_THREADS = 1 << 14, /* any more are stepped */
};

/* With this much address space to spare, the workspace cannot be what the program runs out of. */
static const uint64_t ample_room = UINT64_C(1) << 40;

static bool may_fork(struct tracee *tracee)
{
	static const struct syscall_call calls[] = {
		{ SYS_clone, { CLONE_FILES } },
		{ SYS_wait4, { INT32_MAX, 0, __WCLONE | WNOHANG } },
		{ SYS_setsid, { 0 } },
		{ SYS_mprotect, { 0 } },
	};
	enum seccomp_filters filters = seccomp_inspect(tracee);

	return filters != FILTERS_OTHER || seccomp_allows(tracee, filters, calls, COUNT_OF(calls));
}

int setup_check(struct thread *thread, struct error *error)
{
	if (!thread_arch(thread)->is_native)
		return error_set(error, -ENOTSUP, "it is a 32-bit program");
	if (!confinement_allows_calls(thread) || !may_fork(&thread->tracee))
		return error_set(error, -EPERM, "its seccomp filter may forbid snapshots");
	if (status_read(thread->tracee.tid).has_shadow_stack)
		return error_set(error, -ENOTSUP, "it has a shadow stack");
	if (budget_headroom(thread) < ample_room)
		return error_set(error, -ENOMEM,
				 "it has a limit of under 1 TiB on its address space");
	return 0;
}

/* Snapshots inherit the second half, so replays have their cache at one address. */
static int open_workspace(struct workspace *workspace, struct thread *thread, size_t threads)
{
	struct injection injection;
	struct arena_plan plan;
	struct range half;
	int status;

	if (!budget_plan(thread, threads, TRAVEL_RING_WORDS, &plan) ||
	    plan.ring_words < TRAVEL_RING_WORDS)
		return -ENOMEM;
	plan.is_limited = false;
	plan.area_count = MOST_THREADS;
	workspace->mapping = (struct arena_mapping){ 0 };
	if ((status = arena_open(&workspace->arena, plan, false, thread, &workspace->mapping)) < 0)
		return status;
	workspace->is_open = true;
	half = workspace_half(workspace, true);
	if ((status = injection_begin(&injection, &thread->tracee)) < 0)
		return status;
	status = (int)injection_call(
		&injection, (struct syscall_call){ SYS_madvise,
						   { half.start, range_size(half), MADV_DOFORK } });
	injection_end(&injection);
	return status;
}

/* The bytes of volatile code are logged as they are translated, which takes a stop. */
static bool refuses(const struct source *source, addr_t address)
{
	const struct recording *recording = CONTAINER_OF(source, struct recording, cache.source);

	return !recording->is_providing &&
	       ranges_overlap(&recording->volatile_code, range_at(address, 1));
}

static int open_cache(struct recording *recording, struct space *space)
{
	const struct arena *arena = &recording->workspace.arena;
	struct range range = workspace_half(&recording->workspace, false);
	struct block_table *blocks = block_table_create();
	struct cache *cache = &recording->cache;
	int status;

	if (!blocks)
		return -ENOMEM;
	range.end -= TRAVEL_TAIL_SIZE;
	status = cache_init(cache, blocks, arena->cache_view, range, TRAVEL_RING_WORDS);
	block_table_release(blocks);
	if (status < 0 || !array_push(&cache->source.spaces, space))
		return -ENOMEM;
	cache->omits_checks = true;
	cache->source.refuses = refuses;
	recording->timeline.mode = (struct travel_mode){ .is_portable = recording->is_portable,
							 .cpu_level = recording->cpu_level };
	travel_install(cache->jit, (uint32_t)range_size(range), &recording->timeline.mode);
	source_watch(&cache->source, (struct range){ arena->areas.start, arena->cache.end });
	return answerer_start(&recording->answerer, space->tracer, arena, cache);
}

static bool is_caught(const void *context, long number)
{
	const struct syscall_catches *catches = context;

	return catches->losses || catches->leak_checks || syscall_catches_has(catches, number);
}

static void set_calls(struct recording *recording)
{
	recording->catches = recording->process->catches;
	travel_set_calls(recording->cache.jit, recording->space->arch, is_caught,
			 &recording->catches);
}

void setup_follow_catches(struct recording *recording)
{
	if (memcmp(&recording->catches, &recording->process->catches, sizeof(recording->catches)) !=
	    0)
		set_calls(recording);
}

/* Left there, it would count as shared memory, and make every load slow. */
static void unmap_inherited(struct recording *recording, struct thread *thread)
{
	struct range range = recording->inherited;
	struct injection injection;

	recording->inherited = (struct range){ 0 };
	if (range_size(range) == 0 || injection_begin(&injection, &thread->tracee) < 0)
		return;
	injection_call(&injection,
		       (struct syscall_call){ SYS_munmap, { range.start, range_size(range) } });
	injection_end(&injection);
}

static void note_present_state(struct travel_thread *member)
{
	struct tracee *tracee = &member->thread->tracee;

	member_read_general(member, &member->known);
	member->is_edited = false;
	member->is_restart = true;
	member->call = tracee_syscall(tracee);
	member->call_state = tracee_is_stopped_in_syscall(tracee) ? CALL_UNDER_WAY : CALL_NONE;
	volatile_note_rseq(member);
}

int setup_open(struct recording *recording, struct thread *thread, struct error *error)
{
	struct space *space = thread_space(thread);
	struct travel_thread *member;
	size_t threads;
	int status = setup_check(thread, error);

	if (status < 0)
		return status;
	unmap_inherited(recording, thread);
	DL_COUNT(recording->members, member, threads);
	status = open_workspace(&recording->workspace, thread, threads)
			 ?: open_cache(recording, space);
	recording->space = space;
	if (status < 0 || (status = turns_start(recording)) < 0) {
		recording->space = NULL;
		return error_system(error, status, "its memory cannot be mapped");
	}
	space_observe(space, &recording->observer);
	set_calls(recording);
	recording->needs_snapshot = recording->may_have_unforked = true;
	recording->timeline.is_written_unseen = false;
	recording->timeline.runner = thread->tracee.tid;
	DL_FOREACH(recording->members, member)
		note_present_state(member);
	return 0;
}

/* Every system call that is asked about is made at a stop. */
static bool begin_call(struct thread_area *area UNUSED)
{
	return false;
}

static void end_call(struct thread_area *area UNUSED)
{
}

int setup_give_area(struct travel_thread *member)
{
	struct workspace *workspace = &member->recording->workspace;

	if (member->area.view)
		return 0;
	member->area = (struct thread_area){ .thread = member->thread,
					     .journal = &member->journal,
					     .begin_call = begin_call,
					     .end_call = end_call };
	member->filter_version = member->recording->timeline.filter_version - 1;
	return arena_take_area(&workspace->arena, &workspace->mapping, &member->area);
}

/* Should the stub die, no thread may be left with registers that lead into the cache. */
void setup_take_area(struct travel_thread *member)
{
	if (!member->area.view)
		return;
	if (thread_is_stopped(member->thread))
		registers_flush(&member->thread->tracee);
	arena_return_area(&member->recording->workspace.arena, &member->area);
}

void setup_close(struct recording *recording)
{
	struct travel_thread *member;

	DL_FOREACH(recording->members, member) {
		turn_forget(member);
		setup_take_area(member);
	}
	if (recording->space) {
		turns_stop(recording);
		space_unobserve(recording->space, &recording->observer);
	}
	answerer_free(&recording->answerer);
	recording->answerer = (struct answerer){ 0 };
	if (recording->cache.blocks)
		cache_free(&recording->cache);
	array_free(&recording->volatile_ranges);
	array_free(&recording->volatile_code);
	array_free(&recording->kernel_ranges);
	recording->space = NULL;
}

void setup_drop_history(struct recording *recording, struct thread *injectable)
{
	struct workspace *workspace = &recording->workspace;

	capture_drop_all(recording, injectable);
	array_free(&recording->timeline.zombies);
	memset(recording->timeline.filter, 0, sizeof(recording->timeline.filter));
	if (!workspace->is_open)
		return;
	if (injectable)
		arena_unmap(&workspace->arena, injectable, &workspace->mapping);
	arena_close(&workspace->arena);
	workspace->is_open = false;
	workspace->version++;
}
