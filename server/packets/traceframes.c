/* Packets that look at what tracepoints have collected. */
#include "server/packets/traceframes.h"

#include <inttypes.h>

#include "protocol/codec.h"
#include "server/packets/dispatch.h"
#include "server/packets/traceframe_target.h"
#include "server/tracepoint/trace_file.h"

struct frame_query {
	enum {
		FIND_TRACEPOINT,
		FIND_INSIDE,
		FIND_OUTSIDE
	} kind;
	uint64_t low, high; /* both included */
};

static bool scan_query(struct scanner *args, struct frame_query *query)
{
	bool is_range = false;

	query->kind = FIND_INSIDE;
	if (scan_literal(args, "tdp:")) {
		query->kind = FIND_TRACEPOINT;
	} else if (scan_literal(args, "outside:")) {
		query->kind = FIND_OUTSIDE;
		is_range = true;
	} else if (!(is_range = scan_literal(args, "range:")) && !scan_literal(args, "pc:")) {
		return false;
	}
	if (!scan_hex(args, &query->low))
		return false;
	query->high = query->low;
	return !is_range || (scan_char(args, ':') && scan_hex(args, &query->high));
}

static bool matches(const struct frame_query *query, const struct frame *frame)
{
	uint64_t value = query->kind == FIND_TRACEPOINT ? frame->tracepoint : frame->pc;

	return (value >= query->low && value <= query->high) != (query->kind == FIND_OUTSIDE);
}

/* The serial of the first match after the selected frame, or one that no frame has. */
static uint64_t search(struct session *session, const struct frame_query *query)
{
	const struct frames *frames = &session->experiment.frames;
	uint64_t serial = frames_oldest(frames);
	struct frame frame;

	if (session->client.target == &traceframe_target)
		serial = MAX(serial, session->client.traceframe + 1);
	while (frames_get(frames, serial, &frame) && !matches(query, &frame))
		serial++;
	return serial;
}

static int handle_select(struct session *session, struct scanner *args, struct buffer *reply)
{
	const struct frames *frames = &session->experiment.frames;
	struct frame_query query;
	struct frame frame;
	uint64_t serial;

	if (scan_equals(args, ":ffffffff") || scan_equals(args, ":-1")) {
		traceframe_deselect(session);
		return reply_ok_if(reply, 0);
	}
	if (!scan_char(args, ':'))
		return -EINVAL;
	if (scan_hex(args, &serial) && serial <= UINT32_MAX && scan_end(args))
		serial += frames_oldest(frames);
	else if (scan_query(args, &query) && scan_end(args))
		serial = search(session, &query);
	else
		return -EINVAL;
	if (!frames_get(frames, serial, &frame)) {
		buffer_add_string(reply, "F-1");
		return 0;
	}
	session->client.target = &traceframe_target;
	session->client.traceframe = serial;
	buffer_printf(reply, "F%" PRIx64 "T%x", serial - frames_oldest(frames), frame.tracepoint);
	return 0;
}

static bool find_value(struct session *session, uint64_t number, int64_t *value)
{
	const struct experiment *experiment = &session->experiment;
	const struct variable *variable = variable_find(&experiment->variables, number);
	struct frame frame;

	if (session->client.target == &traceframe_target)
		return traceframe_selected(session, &frame) &&
		       frame_read_variable(frame, number, value);
	if (!variable || (!experiment->space && experiment->end == RUN_NEVER_STARTED))
		return false;
	*value = variable_value(variable, session_thread(session));
	return true;
}

static int handle_value(struct session *session, struct scanner *args, struct buffer *reply)
{
	uint64_t number;
	int64_t value;

	if (!scan_char(args, ':') || !scan_hex(args, &number) || !scan_end(args))
		return -EINVAL;
	if (find_value(session, number, &value))
		buffer_printf(reply, "V%" PRIx64, (uint64_t)value);
	else
		buffer_add_char(reply, 'U');
	return 0;
}

static int handle_raw_frames(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct scanner contents = frames_contents(&session->experiment.frames);
	size_t size = scanner_left(&contents);
	struct range piece;

	if (!scan_char(args, ':') || !scan_range(args, &piece) || !scan_end(args) ||
	    range_size(piece) == 0)
		return -EINVAL;
	if (piece.start > size)
		return error_set(&session->error, -ERANGE,
				 "the offset is past the end of the trace buffer");
	if (piece.start == size)
		buffer_add_char(reply, 'l');
	else
		hex_encode(reply, contents.next + piece.start,
			   (size_t)MIN(MIN(piece.end, size) - piece.start, PACKET_SIZE / 2));
	return 0;
}

static int scan_marks(struct scanner *args, mark_list *marks)
{
	struct mark mark = { .age = MARK_AGE_UNKNOWN };
	uint64_t last = 0;

	for (char lead = ':'; !scan_end(args); lead = ';', last = mark.position) {
		if (!scan_char(args, lead) || !scan_hex(args, &mark.position) ||
		    mark.position < last)
			return -EINVAL;
		if (!array_push(marks, mark))
			return -ENOMEM;
	}
	return marks->count > 0 ? 0 : -EINVAL;
}

static int find_ages(struct session *session, mark_list *marks)
{
	struct thread *thread = session_stopped_thread(session);

	if (!thread)
		return -ESRCH;
	if (!thread->recorder || !thread->recorder->type->find_ages)
		return error_set(&session->error, -ENOENT, "the thread has no software recorder");
	thread->recorder->type->find_ages(thread->recorder, marks);
	return 0;
}

static int handle_ages(struct session *session, struct scanner *args, struct buffer *reply)
{
	mark_list marks = { 0 };
	int status = scan_marks(args, &marks);

	if (status == 0)
		status = find_ages(session, &marks);
	array_for_each(mark, &marks) {
		if (mark > marks.items)
			buffer_add_char(reply, ';');
		if (mark->age == MARK_AGE_UNKNOWN)
			buffer_add_char(reply, '-');
		else
			buffer_printf(reply, "%" PRIx64, mark->age);
	}
	array_free(&marks);
	return status;
}

int traceframe_read_info(struct session *session, struct scanner annex UNUSED, struct buffer *xml)
{
	struct traceframe_block block;
	struct frame frame;

	if (!traceframe_selected(session, &frame))
		return -ENOENT;
	buffer_add_string(xml, "<traceframe-info>\n");
	while (traceframe_scan_block(&frame.blocks, frame.registers_size, &block)) {
		if (block.kind == TRACEFRAME_MEMORY)
			buffer_printf(xml, "<memory start=\"0x%" PRIx64 "\" length=\"0x%zx\"/>\n",
				      block.address, scanner_left(&block.data));
		else if (block.kind == TRACEFRAME_VARIABLE)
			buffer_printf(xml, "<tvar id=\"%" PRIu32 "\"/>\n", block.variable);
	}
	buffer_add_string(xml, "</traceframe-info>\n");
	return 0;
}

static int handle_save(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct buffer path = { 0 };
	int status = -EINVAL;

	if (scan_char(args, ':') && scan_hex_string(args, &path) && scan_end(args))
		status = trace_file_save(&session->experiment, buffer_string(&path),
					 &session->error);
	buffer_free(&path);
	return reply_ok_if(reply, status);
}

const struct packet traceframe_packets[] = {
	{ "QTSave", handle_save },	   { "QTFrame", handle_select }, { "qTV", handle_value },
	{ "qTBuffer", handle_raw_frames }, { "qTAge", handle_ages },	 { 0 },
};
