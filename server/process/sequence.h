/*
 * Stepping through a restartable sequence (rseq). Each step would count as a preemption, so the
 * critical section would never finish. It is disarmed instead, and runs with the other threads
 * stopped, which keeps it atomic.
 */
#pragma once

#include "server/process/thread.h"

struct sequence {
	struct range section;
	addr_t abort;
};

/* One for each thread. Starts zeroed. */
struct escort {
	struct sequence current;
	unsigned steps;	  /* made in `current` */
	bool is_watching; /* the thread cannot have run into a section since the last escort */
};

/* False if what is at `descriptor` cannot be a struct rseq_cs. */
bool sequence_read(struct space *space, addr_t descriptor, struct sequence *sequence);

/*
 * Prepares a thread that is about to be resumed; `known` is the sequence at its PC, or NULL.
 * ENTRY_RUN means that it is in no section, perhaps by an abort.
 */
enum entry sequence_escort(struct escort *escort, struct thread *thread,
			   const struct sequence *known);
