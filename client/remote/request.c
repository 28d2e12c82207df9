#include "client/remote/request.h"

#include <errno.h>
#include <string.h>

enum {
	SMALLEST_USABLE_PACKET = 64
};

/* "OK" is no output, since K is not a hex digit. */
static bool take_output(struct remote *remote)
{
	struct scanner reply = remote_reply(remote);
	struct buffer text = { 0 };
	bool is_output = scan_char(&reply, 'O') && !scan_end(&reply) &&
			 scan_hex_bytes(&reply, &text) && scan_end(&reply);

	if (is_output && remote->on_output)
		remote->on_output(text.data, text.size);
	buffer_free(&text);
	return is_output;
}

static int set_notification_aside(struct remote *remote, struct error *error)
{
	struct buffer *queue = &remote->notifications;

	buffer_add(queue, remote->reply.data, strlen(remote->reply.data) + 1);
	if (queue->failed || queue->size > REMOTE_LARGEST_REPLY)
		return error_set(error, -EPROTO, "the stub sends notifications without end");
	return 0;
}

int remote_receive(struct remote *remote, int timeout, struct error *error)
{
	uint64_t deadline = remote_deadline(timeout);
	int event;

	do {
		event = remote_next(remote, deadline, error);
		if (event == FRAME_PACKET && !take_output(remote))
			return 0;
		if (event == FRAME_NOTIFICATION)
			event = set_notification_aside(remote, error);
	} while (event >= 0);
	return event;
}

static int take_oldest_notification(struct remote *remote, struct error *error)
{
	buffer_clear(&remote->reply);
	buffer_add_string(&remote->reply, remote->notifications.data);
	buffer_string(&remote->reply);
	if (remote->reply.failed)
		return error_system(error, -ENOMEM, "cannot read a notification");
	buffer_drop_front(&remote->notifications, remote->reply.size + 1);
	return 0;
}

int remote_receive_notification(struct remote *remote, int timeout, struct error *error)
{
	uint64_t deadline = remote_deadline(timeout);
	int event;

	if (remote->notifications.size > 0)
		return take_oldest_notification(remote, error);
	do {
		event = remote_next(remote, deadline, error);
		if (event == FRAME_PACKET && !take_output(remote))
			return error_set(error, -EPROTO, "the stub sent '%.80s' unasked",
					 remote->reply.data);
	} while (event >= 0 && event != FRAME_NOTIFICATION);
	return MIN(event, 0);
}

int remote_exchange(struct remote *remote, const char *payload, size_t size, struct error *error)
{
	struct scanner request = scanner_over(payload, size);
	int status = remote_send(remote, payload, size, error);

	if (status == 0)
		status = remote_receive(remote, remote->timeout, error);
	if (status == -ETIMEDOUT)
		return error_set(error, status, "the stub did not answer '%.*s' within %g s",
				 (int)MIN(size, 60), payload, remote->timeout / 1000.0);
	if (status == 0 && scan_equals(&request, "QStartNoAckMode") &&
	    strcmp(remote->reply.data, "OK") == 0)
		remote->acknowledges = false;
	return status;
}

int remote_bad_reply(const struct remote *remote, const char *request, struct error *error)
{
	return error_set(error, -EPROTO,
			 "the stub answered '%.60s' with '%.80s', which is no answer", request,
			 remote->reply.data);
}

/* Data in hex has an even length, so it is never taken for "Exx". */
static int check_refusal(const struct remote *remote, const char *request, struct error *error)
{
	struct scanner reply = remote_reply(remote);
	uint8_t code;

	if (scan_end(&reply))
		return error_set(error, -ENOTSUP, "the stub does not support '%.60s'", request);
	if (scan_literal(&reply, "E."))
		return error_set(error, -EREMOTEIO, "%s", reply.next);
	if (scan_char(&reply, 'E') && scan_hex_exact(&reply, &code, 1) &&
	    (scan_end(&reply) || scan_char(&reply, ';')))
		return error_set(error, -EREMOTEIO, "the stub refused '%.60s' with error E%02x",
				 request, code);
	return 0;
}

static int ask(struct remote *remote, bool wants_ok, struct error *error, const char *format,
	       va_list arguments)
{
	struct buffer request = { 0 };
	const char *text;
	int status;

	buffer_vprintf(&request, format, arguments);
	text = buffer_string(&request);
	status = request.failed ? error_system(error, -ENOMEM, "cannot send a packet")
				: remote_exchange(remote, text, request.size, error);
	if (status == 0)
		status = check_refusal(remote, text, error);
	if (status == 0 && wants_ok && strcmp(remote->reply.data, "OK") != 0)
		status = remote_bad_reply(remote, text, error);
	buffer_free(&request);
	return status;
}

int remote_ask(struct remote *remote, struct error *error, const char *format, ...)
{
	va_list arguments;
	int status;

	va_start(arguments, format);
	status = ask(remote, false, error, format, arguments);
	va_end(arguments);
	return status;
}

int remote_order(struct remote *remote, struct error *error, const char *format, ...)
{
	va_list arguments;
	int status;

	va_start(arguments, format);
	status = ask(remote, true, error, format, arguments);
	va_end(arguments);
	return status;
}

/* Finds the feature that is `name`, then `mark`, and gives what follows. */
static bool find_feature(const struct remote *remote, const char *name, char mark,
			 struct scanner *value)
{
	struct scanner features = scanner_over(remote->features.data, remote->features.size);

	while (!scan_end(&features)) {
		*value = scan_field(&features, ';');
		if (scan_literal(value, name) && scan_char(value, mark))
			return true;
	}
	return false;
}

bool remote_supports(const struct remote *remote, const char *feature)
{
	struct scanner rest;

	return find_feature(remote, feature, '+', &rest);
}

int remote_handshake(struct remote *remote, const char *features, struct error *error)
{
	int status = remote_ask(remote, error, "qSupported%s%s", *features ? ":" : "", features);
	struct scanner value;
	uint64_t size;

	if (status < 0)
		return status;
	buffer_clear(&remote->features);
	buffer_add(&remote->features, remote->reply.data, remote->reply.size);
	if (find_feature(remote, "PacketSize", '=', &value)) {
		if (!scan_hex(&value, &size) || size < SMALLEST_USABLE_PACKET)
			return remote_bad_reply(remote, "qSupported", error);
		remote->packet_size = (size_t)MIN(size, REMOTE_LARGEST_REPLY / 2);
	}
	if (remote->is_serial || !remote_supports(remote, "QStartNoAckMode"))
		return 0;
	return remote_order(remote, error, "QStartNoAckMode");
}
