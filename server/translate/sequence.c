#include "server/translate/sequence.h"

#include <linux/rseq.h>

#include "server/process/registers.h"
#include "server/process/space.h"

enum {
	LARGEST_SECTION = 4096,
	ALL_FLAGS = 7,
	MOST_STEPS = 512, /* it may be waiting for a thread that we have stopped */
	GET_RSEQ_CONFIGURATION = 0x420f,
};

/* The address of the field by which the thread arms a section; zero if it has not registered. */
static addr_t find_trigger(const struct thread *thread)
{
	addr_t area = 0;

	thread_ptrace(thread->tid, GET_RSEQ_CONFIGURATION, sizeof(area), (uintptr_t)&area);
	return area ? area + offsetof(struct rseq, rseq_cs) : 0;
}

static bool read_descriptor(struct space *space, addr_t address, struct sequence *sequence)
{
	struct rseq_cs descriptor;

	if (space_read(space, address, &descriptor, sizeof(descriptor)) < 0)
		return false;
	*sequence = (struct sequence){ range_at(descriptor.start_ip, descriptor.post_commit_offset),
				       descriptor.abort_ip };
	return descriptor.version == 0 && descriptor.flags <= ALL_FLAGS &&
	       descriptor.post_commit_offset - 1 < LARGEST_SECTION && sequence->abort != 0 &&
	       !range_contains(sequence->range, sequence->abort);
}

static const struct sequence *find(const struct sequences *sequences, addr_t address)
{
	array_for_each(sequence, &sequences->known)
		if (range_contains(sequence->range, address))
			return sequence;
	return NULL;
}

const struct sequence *sequences_discover(struct sequences *sequences, struct space *space,
					  addr_t descriptor, addr_t code)
{
	struct sequence sequence;

	if (!read_descriptor(space, descriptor, &sequence) ||
	    sequence.range.start - code + LARGEST_SECTION > UINT64_C(2) * LARGEST_SECTION ||
	    find(sequences, sequence.range.start) || !array_push(&sequences->known, sequence))
		return NULL;
	return &sequences->known.items[sequences->known.count - 1];
}

addr_t sequences_next(const struct sequences *sequences, struct range range)
{
	array_for_each(sequence, &sequences->known)
		if (range_overlaps(sequence->range, range))
			range.end = MAX(range.start, sequence->range.start);
	return range.end;
}

void sequences_forget(struct sequences *sequences, struct range range)
{
	for (size_t i = sequences->known.count; i-- > 0;)
		if (range_overlaps(sequences->known.items[i].range, range))
			array_swap_remove(&sequences->known, i);
}

void sequence_abort_interrupted(struct thread *thread)
{
	struct space *space = thread_space(thread);
	addr_t trigger = find_trigger(thread), descriptor;
	struct sequence sequence;

	if (trigger && space_read(space, trigger, &descriptor, sizeof(descriptor)) == 0 &&
	    descriptor && read_descriptor(space, descriptor, &sequence) &&
	    range_contains(sequence.range, thread_pc(thread)))
		thread_set_pc(thread, sequence.abort);
}

enum entry sequences_escort(const struct sequences *sequences, struct thread *thread,
			    unsigned *steps)
{
	static const addr_t disarmed = 0;
	const struct sequence *sequence = find(sequences, thread_pc(thread));
	struct space *space = thread_space(thread);
	addr_t trigger = sequence ? find_trigger(thread) : 0;
	bool was_preempted = *steps > 0 && space->claimant != thread;

	thread->keeps_claim = false;
	if (!trigger) {
		*steps = 0;
		return ENTRY_RUN;
	}
	/* Every step would count as a preemption, and the section would never finish. */
	space_write_raw(space, trigger, &disarmed, sizeof(disarmed));
	if (thread->signal || was_preempted || *steps == MOST_STEPS) {
		thread_set_pc(thread, sequence->abort);
		*steps = 0;
		return ENTRY_RUN;
	}
	if (!space_claim(thread))
		return ENTRY_WAIT;
	++*steps;
	thread->keeps_claim = true;
	return ENTRY_STEP;
}
