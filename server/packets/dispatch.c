#include "server/packets/dispatch.h"

#include <string.h>

#include "protocol/codec.h"
#include "protocol/packet.h"

static const struct packet *const families[] = {
	memory_packets,	    resume_packets,   breakpoint_packets, register_packets,
	thread_packets,	    transfer_packets, btrace_packets,	  history_packets,
	setup_packets,	    lifetime_packets, monitor_packets,	  traceframe_packets,
	tracepoint_packets, lldb_packets,     lldb_trace_packets, launching_packets,
	tree_packets,	    travel_packets,   saving_packets,	  saved_packets,
};

/* After these packets GDB takes a textual error for data, unless it has said `error-message+`. */
static const char *const numeric_only[] = { "m", "x", "p", "qRcmd", "qCRC", "qGetTLSAddr" };

int reply_ok_if(struct buffer *reply, int status)
{
	if (status == 0)
		buffer_add_string(reply, "OK");
	return status;
}

int reply_with_json(struct buffer *reply, struct buffer *json)
{
	int status = buffer_status(json);

	binary_encode(reply, json->data, json->size);
	buffer_free(json);
	return status;
}

int reply_to_switch(struct scanner *args, struct buffer *reply, bool *value)
{
	if (!scan_equals(args, ":0") && !scan_equals(args, ":1"))
		return -EINVAL;
	*value = scan_equals(args, ":1");
	return reply_ok_if(reply, 0);
}

static const struct packet *find_in_family(const struct packet *family, struct scanner *packet)
{
	for (const struct packet *row = family; row->name && !scan_end(packet); row++)
		if (scan_packet_name(packet, row->name))
			return row;
	return NULL;
}

static const struct packet *find_handler(const struct target *target, struct scanner *packet)
{
	const struct packet *row = target->packets ? find_in_family(target->packets, packet) : NULL;

	if (!row && target->more_packets)
		row = find_in_family(target->more_packets, packet);
	for (size_t i = 0; i < COUNT_OF(families) && !row; i++)
		row = find_in_family(families[i], packet);
	return row;
}

static bool takes_words(const struct features *features, const char *name)
{
	if (features->error_messages)
		return true;
	for (size_t i = 0; i < COUNT_OF(numeric_only); i++)
		if (strcmp(name, numeric_only[i]) == 0)
			return false;
	return true;
}

static void write_error(struct session *session, int status, bool in_words)
{
	const struct features *features = &session->client.features;
	const char *text = session->error.text;
	struct buffer *reply = &session->reply;

	buffer_clear(reply);
	if (*text && in_words && !features->is_lldb) {
		packet_write_error(reply, text);
		return;
	}
	buffer_printf(reply, "E%02x", (unsigned)-status & 0xff);
	if (*text && features->error_strings) {
		buffer_add_char(reply, ';');
		hex_encode_string(reply, text);
	}
}

void dispatch_send_output(struct session *session, const struct buffer *text, struct buffer *packet)
{
	enum {
		PIECE = 4096
	};

	for (size_t at = 0; at < text->size; at += PIECE) {
		buffer_add_char(packet, 'O');
		hex_encode(packet, text->data + at, MIN(text->size - at, (size_t)PIECE));
		link_send(&session->link, '$', packet);
		buffer_clear(packet);
	}
}

void dispatch_refuse(struct session *session, const char *reason)
{
	write_error(session, error_set(&session->error, -EINVAL, "%s", reason), true);
	link_send(&session->link, '$', &session->reply);
}

int dispatch_to(packet_handler *next, struct session *session, struct buffer *reply)
{
	struct scanner args = session->request.args;

	session->request.handle = next;
	return next(session, &args, reply);
}

void dispatch_deferred(struct session *session)
{
	struct request *request = &session->request;
	struct buffer *reply = &session->reply;
	int status;

	buffer_clear(reply);
	session->error.text[0] = '\0';
	if ((status = dispatch_to(request->handle, session, reply)) == REPLY_DEFERRED)
		return;
	hold_release(&request->hold, &session->tracer);
	request->handle = NULL;
	if (status == REPLY_NONE)
		return;
	if (status == 0)
		status = buffer_status(reply);
	if (status == -EINVAL && !session->error.text[0])
		error_set(&session->error, status, "malformed %s packet", request->name);
	if (status < 0)
		write_error(session, status, takes_words(&session->client.features, request->name));
	link_send(&session->link, '$', reply);
	if (reply->capacity > (size_t)4 * PACKET_SIZE)
		buffer_free(reply);
}

void dispatch_packet(struct session *session, struct scanner packet)
{
	const struct packet *row = find_handler(session->client.target, &packet);

	if (!row) {
		link_send(&session->link, '$', &(struct buffer){ 0 });
		return;
	}
	experiment_catch_up(&session->experiment);
	session->request =
		(struct request){ .name = row->name, .handle = row->handle, .args = packet };
	dispatch_deferred(session);
}
