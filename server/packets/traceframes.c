/* Packets that look at what tracepoints have collected. */
#include "server/packets/traceframes.h"

#include <inttypes.h>

#include "protocol/codec.h"
#include "server/packets/dispatch.h"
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

	if (session->client.traceframe.is_selected)
		serial = MAX(serial, session->client.traceframe.serial + 1);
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
		session->client.traceframe.is_selected = false;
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
	session->client.traceframe.is_selected = true;
	session->client.traceframe.serial = serial;
	buffer_printf(reply, "F%" PRIx64 "T%x", serial - frames_oldest(frames), frame.tracepoint);
	return 0;
}

/* False, with the session's error set, if there is none. */
static bool get_selected(struct session *session, struct frame *frame)
{
	bool is_selected = session->client.traceframe.is_selected;

	if (is_selected &&
	    frames_get(&session->experiment.frames, session->client.traceframe.serial, frame))
		return true;
	error_set(&session->error, -ENOENT,
		  is_selected ? "the circular buffer has dropped the selected trace frame"
			      : "no trace frame is selected");
	return false;
}

static bool find_value(struct session *session, uint64_t number, int64_t *value)
{
	const struct experiment *experiment = &session->experiment;
	const struct variable *variable = variable_find(&experiment->variables, number);
	struct frame frame;

	if (session->client.traceframe.is_selected)
		return get_selected(session, &frame) && frame_read_variable(frame, number, value);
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

	if (!get_selected(session, &frame))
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

/* The registers numbered from `first` up to `past`. A frame that has none still knows its PC. */
static void add_registers(const struct experiment *experiment, struct frame frame, unsigned first,
			  unsigned past, struct buffer *reply)
{
	const struct arch *arch = experiment->arch;
	struct traceframe_block block;
	bool has_registers = frame_next_block(&frame, TRACEFRAME_REGISTERS, &block);
	size_t offset = 0;

	for (unsigned i = 0; i < past; offset += arch->registers[i++].size) {
		unsigned size = arch->registers[i].size;

		if (i < first)
			continue;
		if (has_registers && i < experiment->register_count)
			hex_encode(reply, block.data.next + offset, size);
		else if (i == arch->pc_register)
			hex_encode(reply, &frame.pc, size);
		else
			while (size-- > 0)
				buffer_add_string(reply, "xx");
	}
}

static int handle_read_registers(struct session *session, struct scanner *args,
				 struct buffer *reply)
{
	const struct experiment *experiment = &session->experiment;
	struct frame frame;

	if (!scan_end(args))
		return -EINVAL;
	if (!get_selected(session, &frame))
		return -ENOENT;
	add_registers(experiment, frame, 0, session_register_count(session, experiment->arch),
		      reply);
	return 0;
}

static int handle_read_register(struct session *session, struct scanner *args, struct buffer *reply)
{
	const struct experiment *experiment = &session->experiment;
	struct frame frame;
	uint64_t number;

	if (!get_selected(session, &frame))
		return -ENOENT;
	if (!scan_hex(args, &number) || !scan_end(args) ||
	    number >= experiment->arch->register_count)
		return -EINVAL;
	add_registers(experiment, frame, (unsigned)number, (unsigned)number + 1, reply);
	return 0;
}

static size_t read_constant_memory(struct session *session, addr_t address, void *out, size_t size)
{
	struct process *process = session_process(session);

	array_for_each(range, &session->experiment.constant_memory)
		if (process && range_contains(*range, address))
			return space_read_some(process->space, address, out,
					       (size_t)MIN(size, range->end - address));
	return 0;
}

size_t traceframe_read_memory(struct session *session, addr_t address, void *out, size_t size)
{
	struct frame frame;
	size_t done;

	if (!get_selected(session, &frame))
		return 0;
	done = frame_read_memory(&frame, address, out, size);
	return done > 0 ? done : read_constant_memory(session, address, out, size);
}

static int handle_write(struct session *session, struct scanner *args UNUSED,
			struct buffer *reply UNUSED)
{
	return error_set(&session->error, -EROFS, "a trace frame cannot be changed");
}

const struct packet in_traceframe_packets[] = {
	{ "g", handle_read_registers },
	{ "p", handle_read_register },
	{ "G", handle_write },
	{ "P", handle_write },
	{ "M", handle_write },
	{ "X", handle_write },
	{ 0 },
};
