#include "server/process/sequence.h"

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

bool sequence_read(struct space *space, addr_t descriptor, struct sequence *sequence)
{
	struct rseq_cs fields;

	if (space_read(space, descriptor, &fields, sizeof(fields)) < 0)
		return false;
	*sequence = (struct sequence){ range_at(fields.start_ip, fields.post_commit_offset),
				       fields.abort_ip };
	return fields.version == 0 && fields.flags <= ALL_FLAGS &&
	       fields.post_commit_offset - 1 < LARGEST_SECTION && sequence->abort != 0 &&
	       !range_contains(sequence->section, sequence->abort);
}

static bool is_in_section(struct escort *escort, struct thread *thread, addr_t trigger,
			  const struct sequence *known)
{
	struct space *space = thread_space(thread);
	addr_t descriptor = 0;

	if (known)
		escort->current = *known;
	if (range_contains(escort->current.section, thread_pc(thread)))
		return true;
	space_read(space, trigger, &descriptor, sizeof(descriptor));
	return descriptor && sequence_read(space, descriptor, &escort->current) &&
	       range_contains(escort->current.section, thread_pc(thread));
}

enum entry sequence_escort(struct escort *escort, struct thread *thread,
			   const struct sequence *known)
{
	static const addr_t disarmed = 0;
	struct space *space = thread_space(thread);
	bool was_preempted =
		!escort->is_watching || (escort->steps > 0 && space->claimant != thread);
	addr_t trigger = find_trigger(thread);

	thread->keeps_claim = false;
	if (trigger && is_in_section(escort, thread, trigger, known)) {
		space_write_raw(space, trigger, &disarmed, sizeof(disarmed));
		if (!thread->signal && !was_preempted && escort->steps < MOST_STEPS) {
			thread->keeps_claim = space_claim(thread);
			escort->steps += thread->keeps_claim;
			return thread->keeps_claim ? ENTRY_STEP : ENTRY_WAIT;
		}
		thread_set_pc(thread, escort->current.abort);
	}
	*escort = (struct escort){ .is_watching = true };
	return ENTRY_RUN;
}
