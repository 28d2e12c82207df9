#include "server/travel/members.h"

#include "server/ptrace/inject.h"
#include "server/travel/setup.h"
#include "server/travel/turns.h"

void members_remove(struct travel_thread *member)
{
	struct recording *recording = member->recording;

	turn_forget(member);
	setup_take_area(member);
	recording->unmapped_calls -= member->is_in_unmapped_call;
	member->thread->engine = member->engine.inner;
	thread_reconsider(member->thread);
	blob_release(member->extended);
	DL_DELETE(recording->members, member);
	free(member);
}

static struct thread *find_injectable(const struct recording *recording)
{
	struct travel_thread *member;

	DL_FOREACH(recording->members, member) {
		struct tracee *tracee = &member->thread->tracee;

		if (!tracee_is_stopped(tracee) || recording->process->is_being_killed)
			continue;
		if (recording->process->is_leaving)
			injection_leave_syscall(tracee);
		if (injection_is_possible(tracee))
			return member->thread;
	}
	return NULL;
}

void members_withdraw(struct recording *recording)
{
	struct thread *injectable = find_injectable(recording);

	setup_close(recording);
	setup_drop_history(recording, injectable);
}

void members_dismiss(struct recording *recording)
{
	struct travel_thread *member, *next;

	members_withdraw(recording);
	DL_FOREACH_SAFE(recording->members, member, next)
		members_remove(member);
	recording->process = NULL;
}
