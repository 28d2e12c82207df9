/* Framing: `$payload#checksum`, acknowledgements and the interrupt byte. Does no I/O. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/buffer.h"
#include "protocol/scanner.h"

enum {
	PACKET_SIZE = 128 * 1024 /* the largest payload that the stub takes */
};

enum frame_event {
	FRAME_MORE, /* the input ran out */
	FRAME_PACKET,
	FRAME_NOTIFICATION,
	FRAME_CORRUPT,	/* a wrong checksum */
	FRAME_OVERSIZE, /* a sound packet that is over the limit; its payload is dropped */
	FRAME_ACK,
	FRAME_NAK,
	FRAME_INTERRUPT,
};

/* Set `limit`, `notifications` in a client and `is_noisy` on a serial line. Zero the rest. */
struct frame_reader {
	size_t limit;
	bool notifications;
	bool is_noisy;	       /* a `#` between frames ends one whose start was damaged */
	struct buffer payload; /* of the packet or notification last returned */

	enum {
		FRAME_BETWEEN,
		FRAME_IN_PAYLOAD,
		FRAME_IN_CHECKSUM
	} state;
	bool is_notification, oversize;
	uint8_t sum;
	char digits[2];
	size_t digit_count;
};

/* Consumes `input` up to the end of the next event. A `$` always starts a packet afresh. */
enum frame_event frame_read(struct frame_reader *reader, struct scanner *input);

/* Appends a framed payload. `lead` is '$' for a packet and '%' for a notification. */
void frame_write(struct buffer *out, char lead, const char *payload, size_t size);

/* The same with run-length encoding, which only a stub may send. */
void frame_write_compressed(struct buffer *out, char lead, const char *payload, size_t size);

/* The same for data that has yet to be escaped, which is done with no second copy of it all. */
void frame_write_binary(struct buffer *out, char lead, const char *data, size_t size);

/* Undoes run-length encoding. False if it is malformed or the result would pass `limit`. */
bool frame_expand(struct buffer *out, const char *payload, size_t size, size_t limit);
