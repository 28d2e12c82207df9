#include "server/travel/recorder.h"

#include "server/travel/effects.h"
#include "server/travel/entry.h"
#include "server/travel/log.h"
#include "server/travel/members.h"
#include "server/travel/settle.h"
#include "server/travel/setup.h"
#include "server/travel/turns.h"

static void retire(struct engine *engine, struct thread *thread, const struct step *step)
{
	if (engine->inner)
		engine->inner->retire(engine->inner, thread, step);
}

static void exec(struct engine *engine, struct thread *thread)
{
	struct travel_thread *member = member_of_engine(engine);
	struct recording *recording = member->recording;

	if (recording->timeline.intervals)
		recording_say(recording,
			      "the history starts afresh, because the program has called exec");
	setup_close(recording);
	setup_drop_history(recording, NULL);
	recording->inherited = (struct range){ 0 };
	member->registration = (struct rseq_registration){ 0 };
	member->must_step = member->asked_indirectly = false;
	if (engine->inner)
		engine->inner->exec(engine->inner, thread);
}

static bool add_member(struct recording *recording, struct thread *thread)
{
	struct travel_thread *member = calloc(1, sizeof(*member));

	if (!member)
		return false;
	thread_dismiss_optional_engine(thread);
	member->recording = recording;
	member->thread = thread;
	member->engine = (struct engine){ .enter = entry_enter,
					  .step_over = entry_step_over,
					  .settle = settle_run,
					  .retire = retire,
					  .exiting = settle_exit,
					  .stopped = settle_stop,
					  .exec = exec,
					  .is_outer = true,
					  .inner = thread->engine,
					  .throttle = &member->throttle };
	thread->engine = &member->engine;
	DL_APPEND(recording->members, member);
	return true;
}

static struct recording *recording_of(struct space_observer *observer)
{
	return CONTAINER_OF(observer, struct recording, observer);
}

static void invalidate(struct space_observer *observer, struct range range)
{
	struct recording *recording = recording_of(observer);

	source_forget_bytes(&recording->cache.source, range);
	if (links_drop_range(&recording->cache, range))
		memory_interrupt_all(&recording->space->memory);
}

static void add_hook_point(struct space_observer *observer, addr_t address)
{
	invalidate(observer, range_at(address, 1));
}

static void written(struct space_observer *observer, struct range range)
{
	struct recording *recording = recording_of(observer);
	struct travel_event event = { .kind = TRAVEL_EDIT };

	if (recording->holder) {
		recording_start_afresh(recording, "its memory was written while it ran");
		return;
	}
	log_add_patch(recording, &event, range);
	log_event(recording, &event);
	if (source_is_watched(&recording->cache.source, range))
		recording_expect(recording, timeline_add_code_change(&recording->timeline, range));
}

static void end(struct space_observer *observer)
{
	setup_close(recording_of(observer));
}

int recorder_start(struct recording *recording, struct process *process, struct error *error)
{
	struct thread *thread = process_live_thread(process);
	int status = thread ? setup_check(thread, error) : error_set(error, -ESRCH, "it has ended");

	if (status < 0)
		return status;
	if (member_of(thread))
		return error_set(error, -EBUSY, "it is being recorded already");
	DL_FOREACH(process->threads, thread)
		if (thread->engine && thread->engine->runs_in_place)
			return error_set(error, -EBUSY, "the hardware is recording its branches");
	setup_drop_history(recording, NULL);
	recording->timeline.most_snapshots = TIMELINE_MOST_SNAPSHOTS;
	recording->process = process;
	recording->observer = (struct space_observer){ .invalidate = invalidate,
						       .add_hook_point = add_hook_point,
						       .written = written,
						       .end = end };
	DL_FOREACH(process->threads, thread) {
		if (thread_space(thread) == process->space && !thread_is_leak_checker(thread) &&
		    thread->tracee.state < TRACEE_EXITING && !add_member(recording, thread)) {
			members_dismiss(recording);
			return error_no_memory(error);
		}
	}
	return 0;
}

void recorder_note_client_stop(struct recording *recording)
{
	struct travel_thread *member;

	if (recording->space && !recording->holder)
		DL_FOREACH(recording->members, member)
			log_rseq_fields(member);
}

bool recorder_catch_up(struct recording *recording)
{
	struct travel_thread *member;

	if (recording->space) {
		turns_log_returns(recording);
		DL_FOREACH(recording->members, member)
			if (thread_is_stopped(member->thread))
				log_edits(member);
		recorder_note_client_stop(recording);
		log_check(recording);
	}
	return timeline_start(&recording->timeline) < recording->timeline.clock;
}

void recorder_on_thread_born(struct recording *recording, struct thread *thread)
{
	struct travel_thread *parent = member_of(thread->parent);

	if (!parent || thread->process != recording->process)
		return;
	if (!add_member(recording, thread))
		recording_expect(recording, false);
	else if (recording->space)
		effects_of_birth(member_of(thread), parent);
}

void recorder_on_thread_leaving(struct recording *recording, struct thread *thread)
{
	struct travel_thread *member = member_of(thread);
	bool is_alone;

	if (!member)
		return;
	if (thread->process->is_leaving) {
		members_dismiss(recording);
		return;
	}
	is_alone = !process_live_thread(thread->process);
	if (recording->space && member->is_exiting && !is_alone)
		effects_of_exit(member);
	else if (recording->space && recording->timeline.runner == thread->tracee.tid)
		log_check(recording);
	members_remove(member);
	if (recording->space && !recording->holder && !is_alone)
		turns_log_returns(recording);
	if (!recording->members) {
		setup_close(recording);
		recording->process = NULL;
	}
}
