/* Packets that play a saved history forwards, to collect branches, hits and writes. */
#include <inttypes.h>
#include <stdio.h>

#include "protocol/codec.h"
#include "server/packets/past_target.h"
#include "server/packets/saved_target.h"

static bool scan_next(struct scanner *args, uint64_t *number)
{
	return scan_char(args, ',') && scan_hex(args, number);
}

static bool scan_request(struct scanner *args, uint64_t *flags, struct playback_request *request)
{
	struct branch_request *branches = &request->branches;
	pid_t tid;

	if (!scan_char(args, ':') || !scan_hex(args, flags) || !scan_next(args, &branches->reach) ||
	    !scan_next(args, &branches->moments.end) || !scan_char(args, ',') ||
	    !scan_range(args, &request->watched))
		return false;
	while (scan_char(args, ','))
		if (!scan_pid(args, &tid) || !array_push(&branches->tids, tid))
			return false;
	request->tells_code = *flags & PLAYBACK_TELLS_CODE;
	branches->format = *flags & PLAYBACK_IN_BTS ? TRACE_BTS : TRACE_PT;
	return scan_end(args);
}

static int choose_moments(struct session *session, uint64_t flags, struct range *moments)
{
	const struct travel *travel = session->travel->travel;
	const struct timeline *timeline = &travel->recording.timeline;
	const struct interval *near;

	moments->start = timeline_start(timeline);
	if (moments->end < moments->start || moments->end > travel->navigator.last)
		return error_set(&session->error, -ERANGE,
				 "the history has moments %" PRIu64 " to %" PRIu64, moments->start,
				 travel->navigator.last);
	near = timeline_find(timeline, MAX(moments->end, moments->start + 1) - 1);
	while (!near->snapshot.store)
		near = near->prev;
	if (flags & PLAYBACK_STAYS_NEAR)
		moments->start = near->start;
	return 0;
}

int playback_handle_start(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct playback *playback = &session->travel->saved->playback;
	struct playback_request request = { 0 };
	uint64_t flags = 0;
	int status =
		scan_request(args, &flags, &request) ? saved_session_read_log(session) : -EINVAL;

	playback_free(playback);
	status = status ?: choose_moments(session, flags, &request.branches.moments)
		?: playback_start(playback, session->travel->travel, &session->experiment, &session->archive, &request, &session->error);
	array_free(&request.branches.tids);
	if (status < 0)
		playback_free(playback);
	return reply_ok_if(reply, status);
}

static void describe_code(const struct saved *history, const struct placement *placement,
			  struct buffer *reply)
{
	const struct saved_image *image = saved_image_of(history, placement->file);

	buffer_printf(reply, "code:%" PRIx64 ",%" PRIx64 ",%tx,%" PRIx64, placement->range.start,
		      range_size(placement->range), image ? image - history->images.items + 1 : 0,
		      placement->offset);
}

int playback_handle_code(struct session *session, struct scanner *args, struct buffer *reply)
{
	const struct saved *history = &session->travel->saved->history;

	if (!scan_end(args))
		return -EINVAL;
	buffer_add_string(reply, "OK");
	array_for_each(placement, &history->travel->recording.timeline.placements) {
		if (placement->clock > travel_when(history->travel))
			break;
		buffer_add_char(reply, ';');
		describe_code(history, placement, reply);
	}
	return 0;
}

static void describe_end(const struct branches *branches, struct buffer *reply)
{
	buffer_add_string(reply, "end:");
	for (const struct traced_thread *thread = branches->threads; thread;
	     thread = thread->hh.next)
		if (thread->is_cut)
			buffer_printf(reply, "%x,", (unsigned)thread->tid);
}

static void describe_writes(const struct writes *writes, struct buffer *reply)
{
	array_for_each(write, &writes->list) {
		buffer_printf(reply, ";%" PRIx64 ",%x,%" PRIx64 ",", write->clock,
			      (unsigned)write->tid, write->pc);
		hex_encode(reply, write->old, range_size(writes->range));
		hex_encode(reply, write->new, range_size(writes->range));
	}
}

static void name_histories(struct session *session, const struct saved_head *head)
{
	const struct process_histories *process =
		archive_find_process(&session->archive, head->pid);
	struct history *history;

	DL_FOREACH(process ? process->all : NULL, history)
		snprintf(history->name, sizeof(history->name), "%s",
			 saved_head_thread_name(head, history->tid));
}

/* A replay that has failed may be anywhere, so nothing more is shown of its history. */
int playback_handle_advance(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct saved_session *own = session->travel->saved;
	struct playback *playback = &own->playback;
	int pause;

	if (!scan_end(args) || !playback->travel)
		return -EINVAL;
	if ((pause = playback_advance(playback, &session->error)) < 0) {
		saved_session_close(session);
		return pause;
	}
	name_histories(session, &own->history.head);
	session->travel->outcome = (struct outcome){ .tid = playback->search.hit.tid };
	if (pause == PAUSED_FOR_CODE)
		describe_code(&own->history, playback->placement, reply);
	else if (pause == PAUSED_AT_BREAKPOINT)
		buffer_printf(reply, "break:%x", (unsigned)playback->search.hit.tid);
	else if (pause == PAUSED_AT_END)
		describe_end(&playback->branches, reply);
	else
		buffer_add_string(reply, "room:");
	describe_writes(&playback->writes, reply);
	return 0;
}
