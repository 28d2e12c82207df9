/* Packets that define a tracing experiment, run it, and give its definition back. */
#include <inttypes.h>

#include "server/packets/dispatch.h"
#include "server/packets/traceframe_target.h"

static int handle_init(struct session *session, struct scanner *args, struct buffer *reply)
{
	if (!scan_end(args))
		return -EINVAL;
	traceframe_deselect(session);
	return reply_ok_if(reply, experiment_reset(&session->experiment));
}

static int scan_tracepoint(struct session *session, struct scanner *args,
			   struct tracepoint **tracepoint)
{
	struct tracepoint_id id;

	if (!tracepoint_scan_id(args, &id) || (!scan_end(args) && !scan_char(args, ':')))
		return -EINVAL;
	*tracepoint = tracepoint_find(&session->experiment.tracepoints, id);
	if (*tracepoint)
		return 0;
	error_set(&session->error, -ENOENT, "no tracepoint %u at 0x%" PRIx64, id.number,
		  id.address);
	return -ENOENT;
}

static int define_place(struct session *session, struct scanner *args,
			struct tracepoint **tracepoint)
{
	tracepoint_table *table = &session->experiment.tracepoints;
	struct tracepoint_id id;
	int status;

	if (!tracepoint_scan_id(args, &id) || !scan_char(args, ':'))
		return -EINVAL;
	status = tracepoint_create(table, id, *args, &session->error);
	*tracepoint = tracepoint_find(table, id);
	return status;
}

static int define_actions(struct session *session, struct scanner *args,
			  struct tracepoint **tracepoint)
{
	int status = scan_tracepoint(session, args, tracepoint);

	return status < 0 ? status : tracepoint_add_actions(*tracepoint, *args, &session->error);
}

static int handle_define(struct session *session, struct scanner *args, struct buffer *reply)
{
	bool has_more = !scan_end(args) && args->end[-1] == '-';
	struct tracepoint *tracepoint;
	int status;

	args->end -= has_more;
	if (!scan_char(args, ':'))
		return -EINVAL;
	status = (scan_char(args, '-') ? define_actions : define_place)(session, args, &tracepoint);
	if (status == 0 && !has_more)
		status = experiment_update(&session->experiment, tracepoint, &session->error);
	return reply_ok_if(reply, status);
}

/*
 * GDB announces actions even for a tracepoint that collects nothing. Only the source text then
 * shows that its definition is complete.
 */
static int handle_source(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct tracepoint *tracepoint;
	int status = scan_char(args, ':') ? scan_tracepoint(session, args, &tracepoint) : -EINVAL;

	if (status == 0)
		status = tracepoint_add_source(tracepoint, *args, &session->error);
	if (status == 0)
		status = experiment_update(&session->experiment, tracepoint, &session->error);
	return reply_ok_if(reply, status);
}

static int scan_only_tracepoint(struct session *session, struct scanner *args,
				struct tracepoint **tracepoint)
{
	int status = scan_char(args, ':') ? scan_tracepoint(session, args, tracepoint) : -EINVAL;

	return status == 0 && !scan_end(args) ? -EINVAL : status;
}

static int set_enabled(struct session *session, struct scanner *args, bool is_enabled)
{
	struct tracepoint *tracepoint;
	int status = scan_only_tracepoint(session, args, &tracepoint);

	if (status < 0)
		return status;
	tracepoint->is_enabled = is_enabled;
	return experiment_update(&session->experiment, tracepoint, &session->error);
}

static int handle_enable(struct session *session, struct scanner *args, struct buffer *reply)
{
	return reply_ok_if(reply, set_enabled(session, args, true));
}

static int handle_disable(struct session *session, struct scanner *args, struct buffer *reply)
{
	return reply_ok_if(reply, set_enabled(session, args, false));
}

static int handle_usage(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct tracepoint *tracepoint;
	int status = scan_only_tracepoint(session, args, &tracepoint);

	if (status == 0)
		buffer_printf(reply, "V%" PRIx64 ":%" PRIx64, tracepoint->hits,
			      tracepoint->bytes_collected);
	return status;
}

static int handle_variable(struct session *session, struct scanner *args, struct buffer *reply)
{
	uint64_t number, value, is_builtin;
	struct buffer name = { 0 };
	int status = -EINVAL;

	if (scan_char(args, ':') && scan_hex(args, &number) && scan_char(args, ':') &&
	    scan_hex(args, &value) && scan_char(args, ':') && scan_hex(args, &is_builtin) &&
	    scan_char(args, ':') && scan_hex_string(args, &name) && scan_end(args))
		status = variable_define(&session->experiment.variables, number,
					 buffer_string(&name), (int64_t)value);
	if (status == -ERANGE)
		error_set(&session->error, status,
			  "a variable's number can be %d at most, and its name %d bytes",
			  VARIABLE_MAX_NUMBER, VARIABLE_MAX_NAME);
	buffer_free(&name);
	return reply_ok_if(reply, status);
}

static int handle_constant_memory(struct session *session, struct scanner *args,
				  struct buffer *reply)
{
	struct range range;

	session->experiment.constant_memory.count = 0;
	while (!scan_end(args)) {
		if (!scan_char(args, ':') || !scan_hex(args, &range.start) ||
		    !scan_char(args, ',') || !scan_hex(args, &range.end))
			return -EINVAL;
		if (!array_push(&session->experiment.constant_memory, range))
			return -ENOMEM;
	}
	return reply_ok_if(reply, 0);
}

static int set_buffer_size(struct session *session, struct scanner *args)
{
	uint64_t size = FRAMES_DEFAULT_SIZE;

	if ((!scan_literal(args, "-1") && !scan_hex(args, &size)) || !scan_end(args))
		return -EINVAL;
	if (size > FRAMES_MAX_SIZE)
		return error_set(&session->error, -ERANGE,
				 "the trace buffer can take %d bytes at most", FRAMES_MAX_SIZE);
	if (session->experiment.space)
		return error_set(&session->error, -EBUSY,
				 "the trace buffer cannot be resized during a run");
	session->experiment.frames.size = size;
	return 0;
}

static int handle_buffer(struct session *session, struct scanner *args, struct buffer *reply)
{
	if (scan_literal(args, ":circular"))
		return reply_to_switch(args, reply, &session->experiment.frames.is_circular);
	if (scan_literal(args, ":size:"))
		return reply_ok_if(reply, set_buffer_size(session, args));
	return 0;
}

static int handle_disconnected(struct session *session, struct scanner *args, struct buffer *reply)
{
	return reply_to_switch(args, reply, &session->experiment.outlives_client);
}

static int take_note(struct experiment *experiment, struct scanner field)
{
	struct buffer *note = scan_literal(&field, "user:")    ? &experiment->user
			      : scan_literal(&field, "notes:") ? &experiment->notes
			      : scan_literal(&field, "tstop:") ? &experiment->end_note
							       : NULL;
	struct buffer text = { 0 };

	if (!note || !scan_hex_string(&field, &text) || !scan_end(&field)) {
		buffer_free(&text);
		return -EINVAL;
	}
	buffer_free(note);
	*note = text;
	return 0;
}

static int handle_notes(struct session *session, struct scanner *args, struct buffer *reply)
{
	int status = scan_char(args, ':') ? 0 : -EINVAL;

	while (status == 0 && !scan_end(args))
		status = take_note(&session->experiment, scan_field(args, ';'));
	return reply_ok_if(reply, status);
}

static int handle_start(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct process *process = session_process(session);

	if (!process)
		return -ESRCH;
	if (!scan_end(args))
		return -EINVAL;
	traceframe_deselect(session);
	return reply_ok_if(reply, experiment_start(&session->experiment, process->space,
						   session_register_count(session, process->arch),
						   &session->error));
}

static int handle_stop(struct session *session, struct scanner *args, struct buffer *reply)
{
	if (!scan_end(args))
		return -EINVAL;
	experiment_stop(&session->experiment, RUN_STOPPED, NULL);
	return reply_ok_if(reply, 0);
}

static int handle_status(struct session *session, struct scanner *args UNUSED, struct buffer *reply)
{
	buffer_add_char(reply, 'T');
	experiment_describe_status(&session->experiment, reply);
	return 0;
}

static int handle_upload_more(struct session *session, struct scanner *args UNUSED,
			      struct buffer *reply)
{
	struct scanner *rest = &session->client.upload.rest;
	struct scanner line = scan_end(rest) ? scanner_over("l", 1) : scan_field(rest, '\n');

	buffer_add(reply, line.next, scanner_left(&line));
	return 0;
}

static int start_upload(struct session *session, struct buffer lines, struct buffer *reply)
{
	buffer_free(&session->client.upload.lines);
	session->client.upload.lines = lines;
	session->client.upload.rest = scanner_over(lines.size ? lines.data : "", lines.size);
	return lines.failed ? -ENOMEM : handle_upload_more(session, NULL, reply);
}

static int handle_upload_tracepoints(struct session *session, struct scanner *args UNUSED,
				     struct buffer *reply)
{
	struct buffer lines = { 0 };

	array_for_each(tracepoint, &session->experiment.tracepoints)
		tracepoint_describe(*tracepoint, &lines);
	return start_upload(session, lines, reply);
}

static int handle_upload_variables(struct session *session, struct scanner *args UNUSED,
				   struct buffer *reply)
{
	struct buffer lines = { 0 };

	variables_describe(&session->experiment.variables, &lines);
	return start_upload(session, lines, reply);
}

const struct packet tracepoint_packets[] = {
	{ "QTinit", handle_init },
	{ "QTDP", handle_define },
	{ "QTDPsrc", handle_source },
	{ "QTEnable", handle_enable },
	{ "QTDisable", handle_disable },
	{ "qTP", handle_usage },
	{ "QTDV", handle_variable },
	{ "QTro", handle_constant_memory },
	{ "QTBuffer", handle_buffer },
	{ "QTDisconnected", handle_disconnected },
	{ "QTNotes", handle_notes },
	{ "QTStart", handle_start },
	{ "QTStop", handle_stop },
	{ "qTStatus", handle_status },
	{ "qTfP", handle_upload_tracepoints },
	{ "qTsP", handle_upload_more },
	{ "qTfV", handle_upload_variables },
	{ "qTsV", handle_upload_more },
	{ 0 },
};
