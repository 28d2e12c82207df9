/* The whole state of the program at one moment, from which replays are forked. */
#pragma once

#include "base/ranges.h"
#include "server/travel/placements.h"
#include "server/travel/replica.h"

struct thread_state {
	pid_t tid;
	struct general general;
	struct blob *extended;
};

typedef ARRAY(struct thread_state) thread_state_list;

/* A mapping that a fork does not preserve. A replay has private memory in its place. */
struct saved_region {
	struct range range;
	int protection;
	struct blob *blob; /* NULL if it was too large to copy, or is copied in parts */
	bool is_part;	   /* of the last one that is not */
};

/* A replica's memory, or the live program's. */
struct memory_source {
	size_t (*read)(void *context, addr_t address, void *data, size_t size);
	void *context;
};

struct space;

struct memory_source memory_source_of_replica(struct replica *replica);
struct memory_source memory_source_of_space(struct space *space);

/* What a replay's memory is compared with when it reaches a moment. */
struct memory_check {
	range_list written;   /* the pages that the program has changed since the last snapshot */
	range_list unsettled; /* what may differ all the same, in order */
	uint64_t digest; /* of the rest of `written`; zero while the memory itself is at hand */
};

struct rseq_registration {
	addr_t address; /* zero for none */
	uint32_t size, signature, flags, padding;
};

struct snapshot;

/* Where snapshots are kept that have no process until a replay needs one. */
struct snapshot_store {
	/* Gives it its replica, prepared, with its threads and its program break. */
	int (*restore)(struct snapshot_store *store, struct snapshot *snapshot);
};

/* Zeroed, there is none. */
struct snapshot {
	struct replica replica;
	struct snapshot_store *store; /* NULL unless it is in one */
	uint64_t stored_at;
	pid_t child; /* its id in the program, if that is its parent and has to reap it */
	thread_state_list threads;
	ARRAY(struct saved_region) regions;
	placement_list files; /* its mappings of held files, in order of address */
	uint64_t private_size;
	addr_t program_break; /* once it is prepared */
	struct memory_check check;
	struct rseq_registration rseq; /* inherited from the thread that forked */
	struct blob *rseq_fields; /* from before the fork, in which the kernel may rewrite them */
	bool is_prepared;
};

static inline bool snapshot_is_usable(const struct snapshot *snapshot)
{
	return snapshot->store || replica_is_alive(&snapshot->replica);
}

/* Makes it fit to fork replays from. `area` is where those have the memory of their routines. */
int snapshot_prepare(struct snapshot *snapshot, struct range area);
void snapshot_free(struct snapshot *snapshot);

/* The first address at which the two differ, or zero. */
addr_t memory_check_run(const struct memory_check *check, struct memory *replay,
			struct memory_source source);

/* Never zero. */
uint64_t memory_check_digest(const struct memory_check *check, struct memory_source source);
void memory_check_free(struct memory_check *check);

/* False if memory ran out. `copy` starts empty. */
bool thread_states_copy(thread_state_list *copy, const thread_state_list *threads);
void thread_states_free(thread_state_list *threads);
