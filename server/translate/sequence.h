/*
 * Restartable sequences (rseq). The kernel protects a critical section by its address, so a copy
 * would have no protection. Sections are found as they are translated, and are stepped in place
 * with every other thread stopped.
 */
#pragma once

#include "server/process/thread.h"

struct sequence {
	struct range range;
	addr_t abort;
};

struct sequences {
	ARRAY(struct sequence) known;
};

/* The section that `descriptor` describes, if it is new and starts soon after `code`. */
const struct sequence *sequences_discover(struct sequences *sequences, struct space *space,
					  addr_t descriptor, addr_t code);

/* The first address in `range` that is in a section, or its end. */
addr_t sequences_next(const struct sequences *sequences, struct range range);

void sequences_forget(struct sequences *sequences, struct range range);

/* Does to a thread that was stopped in a section what the kernel would as it went on. */
void sequence_abort_interrupted(struct thread *thread);

/*
 * Prepares a thread that is about to be resumed. ENTRY_RUN means that it is in no section, perhaps
 * by an abort. `steps` counts those that it has made in this one.
 */
enum entry sequences_escort(const struct sequences *sequences, struct thread *thread,
			    unsigned *steps);
