/* Finds a packet's handler and sends its reply. Each family of packets has a table and a file. */
#pragma once

#include <errno.h>

#include "protocol/scanner.h"
#include "server/packets/session.h"

enum {
	REPLY_NONE = 1, /* the handler has sent the reply, or a stop reply will stand for it */
	REPLY_DEFERRED, /* the handler is called again on each later turn, until it can reply */
};

struct packet {
	const char *name; /* a final * means that the arguments follow with no separator */
	packet_handler *handle;
};

/* Each ends with an empty row. */
extern const struct packet breakpoint_packets[], btrace_packets[], history_packets[],
	tree_packets[], launching_packets[], lifetime_packets[], lldb_packets[],
	lldb_trace_packets[], memory_packets[], monitor_packets[], register_packets[],
	resume_packets[], setup_packets[], thread_packets[], traceframe_packets[],
	tracepoint_packets[], transfer_packets[], travel_packets[], saving_packets[],
	saved_packets[];

/* `packet` must last until session_is_busy() is false, and no other may be dispatched meanwhile. */
void dispatch_packet(struct session *session, struct scanner packet);

/* Tries again to answer the packet whose reply is deferred. */
void dispatch_deferred(struct session *session);

/* Has `next` take over the packet from its handler, now and on later turns. */
int dispatch_to(packet_handler *next, struct session *session, struct buffer *reply);

/* Answers a packet that could not be read at all. */
void dispatch_refuse(struct session *session, const char *reason);

/* Sends text for the client to print. `packet` is empty, and is left so. */
void dispatch_send_output(struct session *session, const struct buffer *text,
			  struct buffer *packet);

/* Replies "OK" if `status` is zero, and passes it on. */
int reply_ok_if(struct buffer *reply, int status);

/* Frees `json`. It is escaped like binary data, since a brace would begin an escape. */
int reply_with_json(struct buffer *reply, struct buffer *json);

/* The ":0" or ":1" of a packet that turns something on or off. */
int reply_to_switch(struct scanner *args, struct buffer *reply, bool *value);
