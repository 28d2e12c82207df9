#include "server/travel/snapshot.h"

#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <xxhash.h>

#include "base/macros.h"
#include "server/process/space.h"

enum {
	UNREGISTER_RSEQ = 1,
	COMPARED_AT_ONCE = 64 << 10,
};

static size_t read_replica(void *replica, addr_t address, void *data, size_t size)
{
	return memory_read(&((struct replica *)replica)->memory, address, data, size);
}

static size_t read_space(void *space, addr_t address, void *data, size_t size)
{
	return space_read_some(space, address, data, size);
}

struct memory_source memory_source_of_replica(struct replica *replica)
{
	return (struct memory_source){ read_replica, replica };
}

struct memory_source memory_source_of_space(struct space *space)
{
	return (struct memory_source){ read_space, space };
}

static int restore_region(const struct saved_region *region, struct replica *replica)
{
	struct range range = region->range;
	long result = region->is_part
			      ? 0
			      : REPLICA_CALL(replica, SYS_mmap, range.start, range_size(range),
					     region->protection, REPLICA_MAP_FLAGS, -1);

	if (result < 0 || !region->blob)
		return (int)MIN(result, 0);
	return memory_write(&replica->memory, range.start, region->blob->bytes, region->blob->size);
}

/* The kernel would go on writing to the area, and does so once more as it lets go. */
static int unregister_rseq(struct snapshot *snapshot)
{
	struct replica *replica = &snapshot->replica;
	struct rseq_registration rseq = snapshot->rseq;

	if (!rseq.address)
		return 0;
	if (!snapshot->rseq_fields)
		return -ENOMEM;
	REPLICA_CALL(replica, SYS_rseq, rseq.address, rseq.size, UNREGISTER_RSEQ, rseq.signature);
	return memory_write(&replica->memory, rseq.address, snapshot->rseq_fields->bytes,
			    snapshot->rseq_fields->size);
}

/* Its children are the replays, which then leave no zombies. */
static long ignore_children(struct replica *replica, addr_t scratch)
{
	const uint64_t action[4] = { (uintptr_t)SIG_IGN };

	return memory_write(&replica->memory, scratch, action, sizeof(action))
		       ?: REPLICA_CALL(replica, SYS_rt_sigaction, SIGCHLD, scratch, 0,
				       sizeof(uint64_t));
}

int snapshot_prepare(struct snapshot *snapshot, struct range area)
{
	struct replica *replica = &snapshot->replica;
	long status;

	if (!replica_is_alive(replica))
		return snapshot->store ? snapshot->store->restore(snapshot->store, snapshot)
				       : -ESRCH;
	if (snapshot->is_prepared)
		return 0;
	snapshot->program_break = (addr_t)REPLICA_CALL(replica, SYS_brk, 0);
	status = REPLICA_CALL(replica, SYS_mprotect, area.start, range_size(area),
			      PROT_READ | PROT_WRITE)
			 ?: ignore_children(replica, area.end - getpagesize());
	array_for_each(region, &snapshot->regions)
		status = status ?: restore_region(region, replica);
	status = status ?: unregister_rseq(snapshot);
	snapshot->is_prepared = status == 0;
	return (int)status;
}

void snapshot_free(struct snapshot *snapshot)
{
	replica_kill(&snapshot->replica);
	thread_states_free(&snapshot->threads);
	array_for_each(region, &snapshot->regions)
		blob_release(region->blob);
	array_free(&snapshot->regions);
	array_free(&snapshot->files);
	memory_check_free(&snapshot->check);
	blob_release(snapshot->rseq_fields);
	*snapshot = (struct snapshot){ 0 };
}

static addr_t find_difference(const struct memory_check *check, addr_t start, const uint8_t *one,
			      const uint8_t *other, size_t size)
{
	if (memcmp(one, other, size) != 0)
		for (size_t i = 0; i < size; i++)
			if (one[i] != other[i] &&
			    !ranges_overlap(&check->unsettled, range_at(start + i, 1)))
				return start + i;
	return 0;
}

addr_t memory_check_run(const struct memory_check *check, struct memory *replay,
			struct memory_source source)
{
	uint8_t recorded[COMPARED_AT_ONCE], replayed[COMPARED_AT_ONCE];
	addr_t found;

	array_for_each(range, &check->written) {
		for (addr_t at = range->start; at < range->end; at += COMPARED_AT_ONCE) {
			size_t size = source.read(source.context, at, recorded,
						  MIN(range->end - at, (addr_t)COMPARED_AT_ONCE));
			size_t got = memory_read(replay, at, replayed, size);

			/* The stub's own calls can grow the program's stack by an empty page. */
			memset(replayed + got, 0, size - got);
			if ((found = find_difference(check, at, recorded, replayed, size)))
				return found;
		}
	}
	return 0;
}

static void blank_unsettled(const range_list *unsettled, struct range part, uint8_t *bytes)
{
	for (size_t i = array_lower_bound(unsettled, each, each->end <= part.start);
	     i < unsettled->count && unsettled->items[i].start < part.end; i++) {
		struct range both = range_intersection(part, unsettled->items[i]);

		memset(bytes + (both.start - part.start), 0, range_size(both));
	}
}

/* Memory that cannot be read counts as zeros, for the same reason. */
uint64_t memory_check_digest(const struct memory_check *check, struct memory_source source)
{
	uint8_t bytes[COMPARED_AT_ONCE];
	uint64_t digest = 0;

	array_for_each(range, &check->written) {
		for (addr_t at = range->start; at < range->end; at += COMPARED_AT_ONCE) {
			struct range part = range_at(at, MIN(range->end - at, sizeof(bytes)));
			size_t size = source.read(source.context, at, bytes, range_size(part));

			memset(bytes + size, 0, range_size(part) - size);
			blank_unsettled(&check->unsettled, part, bytes);
			digest = XXH3_64bits_withSeed(bytes, range_size(part), digest);
		}
	}
	return digest ?: 1;
}

void memory_check_free(struct memory_check *check)
{
	array_free(&check->written);
	array_free(&check->unsettled);
	check->digest = 0;
}

bool thread_states_copy(thread_state_list *copy, const thread_state_list *threads)
{
	if (!array_reserve(copy, threads->count))
		return false;
	array_for_each(thread, threads) {
		copy->items[copy->count++] = *thread;
		blob_retain(thread->extended);
	}
	return true;
}

void thread_states_free(thread_state_list *threads)
{
	array_for_each(thread, threads)
		blob_release(thread->extended);
	array_free(threads);
}
