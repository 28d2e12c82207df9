#include "server/travel/replay.h"

#include <errno.h>
#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "server/history/page.h"

static int create(struct replay **result, struct replay pattern, struct replica *parent,
		  unsigned flags)
{
	struct replay *replay = malloc(sizeof(*replay));
	int status = -ENOMEM;

	if (!replay)
		return status;
	*replay = pattern;
	replay->replica = (struct replica){ 0 };
	replay->threads = (thread_state_list){ 0 };
	replay->has_watches = false;
	if (thread_states_copy(&replay->threads, &pattern.threads))
		status = replica_fork(parent, flags, &replay->replica);
	if (status < 0)
		replay_free(replay);
	else
		*result = replay;
	return status;
}

int replay_open(struct replay **result, struct interval *interval, struct range area)
{
	struct snapshot *snapshot = &interval->snapshot;
	int status = snapshot_prepare(snapshot, area);
	struct replay pattern = { .clock = interval->start,
				  .interval = interval,
				  .threads = snapshot->threads,
				  .runner = interval->runner,
				  .program_break = snapshot->program_break };

	return status ?: create(result, pattern, &snapshot->replica, SIGCHLD);
}

int replay_fork(struct replay **result, struct replay *replay)
{
	return create(result, *replay, &replay->replica, CLONE_PARENT);
}

void replay_free(struct replay *replay)
{
	if (!replay)
		return;
	replica_kill(&replay->replica);
	thread_states_free(&replay->threads);
	free(replay);
}

struct thread_state *replay_thread(const struct replay *replay, pid_t tid)
{
	array_for_each(thread, &replay->threads)
		if (thread->tid == tid)
			return thread;
	return NULL;
}

static void set_extended(struct thread_state *thread, struct blob *extended)
{
	blob_release(thread->extended);
	thread->extended = extended;
}

int replay_unload(struct replay *replay)
{
	struct thread_state *thread = replay_thread(replay, replay->loaded);
	struct blob *extended = thread ? replica_get_extended(&replay->replica) : NULL;

	if (thread && !extended)
		return -ESRCH;
	if (thread)
		set_extended(thread, extended);
	replay->loaded = 0;
	return 0;
}

int replay_load(struct replay *replay, struct thread_state *thread)
{
	int status;

	if (replay->loaded == thread->tid)
		return 0;
	status = replay_unload(replay) ?: replica_set_extended(&replay->replica, thread->extended);
	if (status == 0)
		replay->loaded = thread->tid;
	return status;
}

int replay_read_register(struct replay *replay, pid_t tid, unsigned number, void *value)
{
	const struct arch *arch = replay->replica.arch;
	struct thread_state *thread = replay_thread(replay, tid);

	if (!thread || number >= arch->register_count)
		return thread ? -EINVAL : -ESRCH;
	if (arch->registers[number].regset == REGSET_GENERAL) {
		arch->read_register(arch, number, &thread->general, value);
		return 0;
	}
	if (replay->loaded == tid && replay_unload(replay) < 0)
		return -ESRCH;
	arch->read_register(arch, number, thread->extended->bytes, value);
	return 0;
}

int replay_write_register(struct replay *replay, pid_t tid, unsigned number, const void *value)
{
	const struct arch *arch = replay->replica.arch;
	struct thread_state *thread = replay_thread(replay, tid);
	uint8_t old[ARCH_MAX_REGISTER_SIZE];
	int status = replay_read_register(replay, tid, number, old);
	struct blob *copy;

	if (status < 0 || memcmp(old, value, arch->registers[number].size) == 0)
		return status;
	replay->is_spoiled = true;
	if (arch->registers[number].regset == REGSET_GENERAL) {
		arch->write_register(arch, number, &thread->general, value);
		return 0;
	}
	if (!(copy = blob_create(thread->extended->bytes, thread->extended->size)))
		return -ENOMEM;
	arch->write_register(arch, number, copy->bytes, value);
	set_extended(thread, copy);
	return 0;
}

/* A snapshot can have a shared mapping of a file, though only one that it cannot write. */
long replay_call(struct replay *replay, struct syscall_call call)
{
	if (call.number == SYS_mprotect && (call.arguments[2] & PROT_WRITE) &&
	    mappings_share(replay->replica.pid, range_at(call.arguments[0], call.arguments[1])))
		return -EACCES;
	return replica_call(&replay->replica, call);
}

/* A replica that was built from a file has its own break elsewhere, so `brk` cannot be called. */
static int move_break(struct replay *replay, addr_t to)
{
	addr_t old = roundup(replay->program_break, PAGE_BYTES), new = roundup(to, PAGE_BYTES);
	long result = 0;

	replay->program_break = to;
	if (new > old)
		result = REPLICA_CALL(&replay->replica, SYS_mmap, old, new - old,
				      PROT_READ | PROT_WRITE, REPLICA_MAP_FLAGS, UINT64_MAX);
	else if (new < old)
		result = REPLICA_CALL(&replay->replica, SYS_munmap, new, old - new);
	return result < 0 ? -EILSEQ : 0;
}

/* Every new mapping is private and anonymous, and goes where it went in the recording. */
int replay_remap(struct replay *replay, const struct remap *remap)
{
	struct syscall_call call = remap->call;
	uint64_t *arguments = call.arguments, result = (uint64_t)remap->result;

	if (call.number == SYS_brk)
		return move_break(replay, result);
	if (call.number == SYS_mmap) {
		arguments[0] = result;
		arguments[3] = (arguments[3] & MAP_GROWSDOWN) | REPLICA_MAP_FLAGS;
		arguments[4] = UINT64_MAX;
		arguments[5] = 0;
	} else if (call.number == SYS_mremap && result == arguments[0]) {
		arguments[3] = 0;
	} else if (call.number == SYS_mremap) {
		arguments[3] |= MREMAP_FIXED;
		arguments[4] = result;
	} else if (call.number == SYS_pkey_mprotect) {
		call.number = SYS_mprotect;
	}
	if (replay_call(replay, call) != remap->result)
		return -EILSEQ;
	if (remap->fd < 0)
		return 0;
	return replica_fill(&replay->replica, range_at(result, roundup(arguments[1], PAGE_BYTES)),
			    remap->fd, remap->call.arguments[5]);
}

static int apply_to_thread(struct replay *replay, const struct travel_event *event)
{
	struct thread_state *thread;

	if (event->kind == TRAVEL_BIRTH &&
	    !array_push(&replay->threads, (struct thread_state){ .tid = event->tid }))
		return -ENOMEM;
	if (!(thread = replay_thread(replay, event->tid)))
		return event->general ? -EILSEQ : 0;
	if (event->general)
		thread->general = *event->general;
	if (event->extended || event->kind == TRAVEL_DEATH) {
		set_extended(thread, blob_retain(event->extended));
		replay->loaded = replay->loaded == thread->tid ? 0 : replay->loaded;
	}
	if (event->kind == TRAVEL_DEATH)
		memmove(thread, thread + 1,
			(size_t)(replay->threads.items + --replay->threads.count - thread) *
				sizeof(*thread));
	return 0;
}

/* A patch can cover more than was written, and so memory that a replay cannot write. */
int replay_apply(struct replay *replay, const struct travel_event *event)
{
	int status = event->remap ? replay_remap(replay, event->remap) : 0;

	array_for_each(patch, &event->patches)
		memory_write(&replay->replica.memory, patch->address, patch->blob->bytes,
			     patch->blob->size);
	replay->runner = event->kind == TRAVEL_DEATH ? 0 : event->runner;
	replay->clock = event->clock + travel_event_ticks(event);
	replay->next_event++;
	return status ?: apply_to_thread(replay, event);
}
