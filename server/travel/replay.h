/* The program at a past moment: a fork of a snapshot, with the registers of all its threads. */
#pragma once

#include "server/travel/timeline.h"

struct replay {
	struct replica replica;
	uint64_t clock;
	struct interval *interval;
	size_t next_event, next_input; /* in the interval */
	thread_state_list threads;
	pid_t runner;
	addr_t program_break;
	pid_t loaded; /* the thread whose extended registers are in the replica, and not in
			 `threads` */
	bool has_watches;
	bool is_spoiled; /* it is at no moment of the history, so it cannot be played on */
};

/* `area` is as for snapshot_prepare(). -ESRCH if the snapshot has died. */
int replay_open(struct replay **result, struct interval *interval, struct range area);
int replay_fork(struct replay **result, struct replay *replay);

/* Takes NULL. */
void replay_free(struct replay *replay);

struct thread_state *replay_thread(const struct replay *replay, pid_t tid);

/* The event that it comes to next in its interval, or NULL. */
static inline const struct travel_event *replay_next_event(const struct replay *replay)
{
	const struct interval *interval = replay->interval;

	return replay->next_event < interval->events.count
		       ? &interval->events.items[replay->next_event]
		       : NULL;
}

/* Has the replica hold the thread's extended registers, so that it can run. */
int replay_load(struct replay *replay, struct thread_state *thread);

/* Brings `extended` up to date in every thread, and has the replica hold none. */
int replay_unload(struct replay *replay);

/* One register in its wire form. */
int replay_read_register(struct replay *replay, pid_t tid, unsigned number, void *value);
int replay_write_register(struct replay *replay, pid_t tid, unsigned number, const void *value);

/* As replica_call(), but it makes no shared memory writable. */
long replay_call(struct replay *replay, struct syscall_call call);

/* Has the effects of an event, or of a change of mappings. */
int replay_apply(struct replay *replay, const struct travel_event *event);
int replay_remap(struct replay *replay, const struct remap *remap);
