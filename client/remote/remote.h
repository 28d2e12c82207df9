/*
 * A connection to a stub, as frames: checksums, acknowledgements, run-length decoding and
 * time-outs. request.h builds requests and replies on it.
 *
 * Calls return zero or a negative errno with `error` filled: -ETIMEDOUT if the stub hangs,
 * -ECONNRESET if it has gone, -EPROTO if it talks nonsense. Times are in milliseconds.
 */
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "protocol/frame.h"

enum {
	REMOTE_FOREVER = -1,
	REMOTE_DEFAULT_TIMEOUT = 30 * 1000,
	REMOTE_LARGEST_REPLY = 16 * 1024 * 1024,
};

struct remote_options {
	const char *address; /* HOST:PORT, unix:PATH, a serial line, or "| COMMAND" */
	unsigned baud;
	int timeout; /* zero for the default */
};

struct remote {
	int fd;
	pid_t child; /* a stub of our own, which remote_close() waits for */
	int timeout;
	bool is_serial, acknowledges;

	/* If not -1, a wait with no time-out ends in -EINTR once this is readable. */
	int wake_fd;

	/* The last packet or notification, with runs expanded. A NUL follows it. */
	struct buffer reply;

	/* Gets the text of O packets, which is dropped if this is NULL. */
	void (*on_output)(const char *text, size_t size);

	struct buffer features;	     /* the reply to qSupported */
	size_t packet_size;	     /* the largest payload that the stub takes */
	struct buffer notifications; /* set aside during requests; a NUL ends each */

	struct frame_reader reader;
	struct buffer input, last_frame;
	size_t input_taken;
	unsigned retries;
};

/* Sends nothing yet. remote_close() may follow even a failure. */
int remote_open(struct remote *remote, const struct remote_options *options, struct error *error);

/* The same over a socket, which it takes. `child` is the stub's process if it is ours, or zero. */
void remote_adopt(struct remote *remote, int fd, pid_t child, int timeout);

/* Hangs up, and waits for a stub of our own to leave. */
void remote_close(struct remote *remote);

/* Binary data in `payload` is already escaped. */
int remote_send(struct remote *remote, const char *payload, size_t size, struct error *error);
int remote_send_raw(struct remote *remote, const char *bytes, size_t size, struct error *error);

/* The moment, for remote_next(), that is `timeout` from now. It may be REMOTE_FOREVER. */
uint64_t remote_deadline(int timeout);

/*
 * Returns FRAME_PACKET or FRAME_NOTIFICATION, with `reply` filled; FRAME_ACK; FRAME_NAK if there
 * is nothing to send again; or a negative errno.
 */
int remote_next(struct remote *remote, uint64_t deadline, struct error *error);

/* Reads seconds, such as "2.5". */
bool remote_parse_timeout(const char *text, int *timeout);
