#include "server/travel/log.h"

#include <stdio.h>
#include <sys/mman.h>

#include "base/log.h"

enum {
	MOST_UNSENT_NOTICES = 4096, /* in bytes */
};

void recording_say(struct recording *recording, const char *format, ...)
{
	char *text = recording->last_notice.text;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(text, sizeof(recording->last_notice.text), format, arguments);
	va_end(arguments);
	if (!recording->is_quiet)
		log_notice("time travel: %s", text);
	if (recording->notices.size < MOST_UNSENT_NOTICES)
		buffer_printf(&recording->notices, "Time travel: %s.\n", text);
}

void recording_start_afresh(struct recording *recording, const char *reason)
{
	if (recording->timeline.intervals)
		recording_say(recording, "the history starts afresh, because %s", reason);
	timeline_clear(&recording->timeline);
	recording->needs_snapshot = true;
}

void recording_expect(struct recording *recording, bool is_done)
{
	if (!is_done)
		recording_start_afresh(recording, "memory has run out");
}

struct travel_thread *member_of(const struct thread *thread)
{
	return thread && thread->engine && thread->engine->is_outer
		       ? member_of_engine(thread->engine)
		       : NULL;
}

bool member_read_general(struct travel_thread *member, struct general *general)
{
	const void *view = registers_view(&member->thread->tracee, REGSET_GENERAL);

	if (view)
		memcpy(general, view, sizeof(*general));
	return view;
}

struct blob *member_read_extended(struct travel_thread *member)
{
	struct tracee *tracee = &member->thread->tracee;
	const void *view = registers_view(tracee, TRAVEL_REGSET_EXTENDED);

	return view ? blob_create(view, tracee->arch->regsets[TRAVEL_REGSET_EXTENDED].size) : NULL;
}

static void add(struct recording *recording, struct travel_event *event)
{
	struct timeline *timeline = &recording->timeline;
	const struct travel_thread *runner =
		member_of(thread_find(recording->space->tracer, timeline->runner));

	if (runner && event->kind != TRAVEL_REPETITIONS) {
		event->is_at_call = runner->call_state != CALL_NONE && !runner->is_restart;
		event->digest = travel_digest(&runner->known, event->is_at_call);
	}
	recording_expect(recording, timeline_add_event(timeline, event));
}

static void add_turn(struct recording *recording, pid_t tid)
{
	add(recording, &(struct travel_event){ .kind = TRAVEL_TURN, .tid = tid });
}

void log_event(struct recording *recording, struct travel_event *event)
{
	if (travel_event_ticks(event) && recording->timeline.runner != event->tid)
		add_turn(recording, event->tid);
	add(recording, event);
}

void log_turn(struct travel_thread *member)
{
	struct recording *recording = member->recording;

	if (recording->timeline.runner == member->thread->tracee.tid)
		return;
	recording->counts.turns++;
	add_turn(recording, member->thread->tracee.tid);
}

void log_check(struct recording *recording)
{
	add_turn(recording, recording->timeline.runner);
}

void log_state(struct travel_thread *member, struct travel_event *event, bool with_extended)
{
	struct general now = member->known;

	member_read_general(member, &now);
	event->tid = member->thread->tracee.tid;
	if ((event->general = malloc(sizeof(now))))
		*event->general = now;
	if (with_extended)
		event->extended = member_read_extended(member);
	recording_expect(member->recording, event->general && (event->extended || !with_extended));
	log_event(member->recording, event);
	member->known = now;
}

void log_add_patch(struct recording *recording, struct travel_event *event, struct range range)
{
	struct blob *blob = blob_create(NULL, range_size(range));

	if (blob)
		blob->size =
			space_read_some(recording->space, range.start, blob->bytes, blob->size);
	if (blob && blob->size > 0 &&
	    array_push(&event->patches, (struct patch){ range.start, blob }))
		return;
	recording_expect(recording, blob && blob->size == 0);
	blob_release(blob);
}

void log_placement(struct recording *recording, const struct mapping *mapping, unsigned file)
{
	struct timeline *timeline = &recording->timeline;
	bool is_code = file && (mapping->protection & PROT_EXEC) &&
		       held_file_at(&timeline->files, file)->is_image;

	/* The stub must see the call that unmaps it, even if none of it has run. */
	if (is_code)
		source_watch(&recording->cache.source, mapping->range);
	recording_expect(recording, placements_note(&timeline->placements,
						    (struct placement){
							    timeline->clock, mapping->range,
							    is_code ? file : 0, mapping->offset }));
}

void log_progress(struct travel_thread *member, uint64_t clock)
{
	struct timeline *timeline = &member->recording->timeline;
	const struct travel_area *area = member_area(member);

	recording_expect(member->recording,
			 timeline_add_inputs(timeline, area->log,
					     MIN(area->cursor, sizeof(area->log)), clock));
	timeline->clock = MAX(timeline->clock, clock);
}

void log_rseq_fields(struct travel_thread *member)
{
	struct travel_event event = { .kind = TRAVEL_EDIT };

	if (!member->registration.address)
		return;
	log_add_patch(member->recording, &event,
		      range_at(member->registration.address, member->registration.size));
	log_event(member->recording, &event);
}

void log_edits(struct travel_thread *member)
{
	struct general now;

	if (member->call_state != CALL_NONE || !member_read_general(member, &now))
		return;
	if (member->is_edited || travel_general_differs(&now, &member->known))
		log_state(member, &(struct travel_event){ .kind = TRAVEL_EDIT }, member->is_edited);
	member->is_edited = false;
}
