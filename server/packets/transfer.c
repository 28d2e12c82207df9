/* qXfer, which reads a named object a piece at a time, and vFile. */
#include "server/packets/transfer.h"

#include <stdlib.h>
#include <sys/ptrace.h>

#include "base/file.h"
#include "base/text.h"
#include "protocol/codec.h"
#include "server/objects/auxv.h"
#include "server/objects/libraries.h"
#include "server/objects/osdata.h"
#include "server/packets/btrace.h"
#include "server/packets/dispatch.h"
#include "server/packets/traceframes.h"

enum {
	FIELDS_FROM_NAME_TO_CORE = 37 /* in /proc/PID/stat */
};

static int read_features(struct session *session, struct scanner annex, struct buffer *out)
{
	struct process *process = session_process(session);

	if (!process)
		return -ESRCH;
	if (!scan_equals(&annex, "target.xml"))
		return error_set(&session->error, -ENOENT, "the only description is target.xml");
	process->arch->describe(process->arch, session->client.features.register_descriptions, out);
	return 0;
}

static int read_auxv(struct session *session, struct scanner annex UNUSED, struct buffer *out)
{
	struct thread *thread = session_live_thread(session);

	return thread ? auxv_read(thread->tid, out) : -ESRCH;
}

static int read_libraries(struct session *session, struct scanner annex, struct buffer *out)
{
	struct thread *thread = session_live_thread(session);
	struct program_view view;

	if (!thread)
		return -ESRCH;
	view = session_view_of(thread);
	return libraries_describe(&view, annex, !session->client.features.is_lldb, out);
}

static int read_exec_file(struct session *session, struct scanner annex, struct buffer *out)
{
	struct thread_id id = { .pid = session->client.general.pid };
	struct thread *thread;

	if (!scan_end(&annex) && (!scan_pid(&annex, &id.pid) || !scan_end(&annex)))
		return -EINVAL;
	thread = thread_id_find(&session->tracer, id);
	return thread ? file_read_link(out, "/proc/%d/exe", thread->tid) : -ESRCH;
}

static int read_osdata(struct session *session UNUSED, struct scanner annex, struct buffer *out)
{
	return osdata_describe(annex, out);
}

/* The name is in parentheses and may hold anything, so the last parenthesis ends it. */
static void add_name_and_core(struct buffer *out, struct buffer *stat)
{
	char *name = strchr(buffer_string(stat), '('), *field = strrchr(buffer_string(stat), ')');

	if (!name || !field)
		return;
	*field = '\0';
	for (int i = 0; field && i < FIELDS_FROM_NAME_TO_CORE; i++)
		field = strchr(field + 1, ' ');
	if (field)
		buffer_printf(out, " core=\"%ld\"", strtol(field, NULL, 10));
	buffer_add_string(out, " name=\"");
	text_add_xml(out, name + 1);
	buffer_add_char(out, '"');
}

static int read_threads(struct session *session, struct scanner annex UNUSED, struct buffer *out)
{
	struct thread *thread, *next;
	struct buffer stat = { 0 };

	buffer_add_string(out, "<threads>\n");
	HASH_ITER(hh, session->tracer.threads, thread, next) {
		if (!thread_is_visible(thread))
			continue;
		buffer_add_string(out, "<thread id=\"");
		thread_id_write(out, thread_id_of(thread), session->client.features.multiprocess);
		buffer_add_char(out, '"');
		buffer_clear(&stat);
		file_read(&stat, "/proc/%d/task/%d/stat", thread->pid, thread->tid);
		add_name_and_core(out, &stat);
		buffer_add_string(out, "/>\n");
	}
	buffer_add_string(out, "</threads>\n");
	buffer_free(&stat);
	return 0;
}

/* The current thread's signal information, laid out as its program would see it. */
static int get_siginfo(struct thread *thread, siginfo_t *info)
{
	siginfo_t kernel;
	int status = thread ? thread_get_siginfo(thread, &kernel) : -ESRCH;

	if (status < 0)
		return status;
	if (thread->reported.is_requested && thread->reported.value)
		kernel = (siginfo_t){ .si_signo = thread->reported.value, .si_code = SI_USER };
	else if (!thread->in_signal_stop && kernel.si_code == (SIGTRAP | PTRACE_EVENT_STOP << 8))
		kernel = (siginfo_t){ .si_signo = SIGSTOP,
				      .si_code = SI_TKILL }; /* as scripts know it */
	*info = kernel;
	if (thread_arch(thread)->siginfo_to_program)
		thread_arch(thread)->siginfo_to_program(info, &kernel);
	return 0;
}

static int read_siginfo(struct session *session, struct scanner annex UNUSED, struct buffer *out)
{
	siginfo_t info;
	int status = get_siginfo(session_stopped_thread(session), &info);

	if (status == 0)
		buffer_add(out, &info, sizeof(info));
	return status;
}

static int change_siginfo(struct thread *thread, uint64_t offset, const struct buffer *data)
{
	siginfo_t info, kernel;
	int status = get_siginfo(thread, &info);

	if (status < 0)
		return status;
	if (offset > sizeof(info) || data->size > sizeof(info) - offset || data->size == 0)
		return -EINVAL;
	memcpy((char *)&info + offset, data->data, data->size);
	kernel = info;
	if (thread_arch(thread)->siginfo_from_program)
		thread_arch(thread)->siginfo_from_program(&kernel, &info);
	return thread_set_siginfo(thread, &kernel);
}

static int handle_write_siginfo(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct buffer data = { 0 };
	uint64_t offset;
	int status = -EINVAL;

	if (scan_literal(args, "::") && scan_hex(args, &offset) && scan_char(args, ':') &&
	    scan_binary(args, &data))
		status = change_siginfo(session_stopped_thread(session), offset, &data);
	buffer_printf(reply, "%zx", data.size);
	buffer_free(&data);
	return status;
}

static const struct object {
	const char *name;
	int (*read)(struct session *session, struct scanner annex, struct buffer *out);
} objects[] = {
	{ "features", read_features },
	{ "auxv", read_auxv },
	{ "libraries-svr4", read_libraries },
	{ "exec-file", read_exec_file },
	{ "osdata", read_osdata },
	{ "threads", read_threads },
	{ "siginfo", read_siginfo },
	{ "btrace", btrace_read },
	{ "btrace-conf", btrace_read_conf },
	{ "traceframe-info", traceframe_read_info },
};

static const struct object *scan_object(struct scanner *args)
{
	struct scanner name = scan_field(args, ':');

	for (size_t i = 0; i < COUNT_OF(objects); i++)
		if (scan_equals(&name, objects[i].name))
			return &objects[i];
	return NULL;
}

void transfer_free(struct transfer *transfer)
{
	buffer_free(&transfer->name);
	buffer_free(&transfer->text);
	trace_document_free(&transfer->document);
	transfer->text_offset = 0;
}

/* An object is made when its start is read, so that its pieces agree with each other. */
static int take_snapshot(struct session *session, const struct object *object, struct scanner name,
			 struct scanner annex, uint64_t offset)
{
	struct transfer *transfer = &session->client.transfer;
	int status;

	if (offset > 0 && scan_equals(&name, buffer_string(&transfer->name)))
		return 0;
	transfer_free(transfer);
	status = object->read(session, annex, &transfer->text);
	if (status == 0)
		buffer_add(&transfer->name, name.next, scanner_left(&name));
	return status;
}

/* Makes the text reach from the start of `piece` to past its end, or to the end of the object. */
static int bring_into_text(struct transfer *transfer, struct range piece)
{
	struct buffer *text = &transfer->text;

	if (piece.start < transfer->text_offset) {
		trace_document_rewind(&transfer->document);
		buffer_clear(text);
		transfer->text_offset = 0;
	}
	while (transfer->document.place != DOCUMENT_ENDED &&
	       transfer->text_offset + text->size <= piece.end) {
		size_t passed = MIN(piece.start - transfer->text_offset, text->size);

		if (passed > 0)
			buffer_drop_front(text, passed);
		transfer->text_offset += passed;
		trace_document_write(&transfer->document, text);
	}
	return buffer_status(text);
}

static int reply_with_piece(struct session *session, struct range piece, struct buffer *reply)
{
	struct transfer *transfer = &session->client.transfer;
	size_t size = MIN(range_size(piece), (size_t)PACKET_SIZE), left;
	int status = bring_into_text(transfer, range_at(piece.start, size));
	const char *data;

	if (status < 0)
		return status;
	if (piece.start > transfer->text_offset + transfer->text.size)
		return error_set(&session->error, -ERANGE,
				 "the offset is past the end of the object");
	data = buffer_string(&transfer->text) + (piece.start - transfer->text_offset);
	left = transfer->text_offset + transfer->text.size - piece.start;
	size = binary_fitting(data, MIN(size, left), PACKET_SIZE - 1);
	buffer_add_char(reply, size < left ? 'm' : 'l');
	binary_encode(reply, data, size);
	return 0;
}

static int handle_read(struct session *session, struct scanner *args, struct buffer *reply)
{
	const struct object *object;
	struct scanner name = *args, annex;
	struct range piece;
	int status;

	if (!scan_char(args, ':') || !(object = scan_object(args)) || !scan_literal(args, "read:"))
		return 0;
	annex = scan_field(args, ':');
	name.end = annex.end;
	if (!scan_range(args, &piece) || !scan_end(args))
		return -EINVAL;
	status = take_snapshot(session, object, name, annex, piece.start);
	return status < 0 ? status : reply_with_piece(session, piece, reply);
}

static int handle_file(struct session *session, struct scanner *args, struct buffer *reply)
{
	return scan_char(args, ':') ? hostio_handle(&session->client.hostio, args, reply) : 0;
}

const struct packet transfer_packets[] = {
	{ "qXfer:siginfo:write", handle_write_siginfo },
	{ "qXfer", handle_read },
	{ "vFile", handle_file },
	{ 0 },
};
