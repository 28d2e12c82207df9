/* Requests and their replies. A reply stays in `remote->reply` until the next call. */
#pragma once

#include "client/remote/remote.h"

/* Offers `features` in qSupported, and turns acknowledgements off unless the line is serial. */
int remote_handshake(struct remote *remote, const char *features, struct error *error);

/* Whether the stub announced `feature`, such as "qXfer:btrace:read". */
bool remote_supports(const struct remote *remote, const char *feature);

/*
 * Waits for the next packet. O packets go to `on_output`, and notifications are set aside. Wait
 * REMOTE_FOREVER for the stop that follows a resumption.
 */
int remote_receive(struct remote *remote, int timeout, struct error *error);

/* Puts the oldest notification, such as "Stop:T05...", in `reply`. It may have to wait for one. */
int remote_receive_notification(struct remote *remote, int timeout, struct error *error);

/* Sends a packet and takes its reply, whatever that says. */
int remote_exchange(struct remote *remote, const char *payload, size_t size, struct error *error);

/* The same, but an empty reply is -ENOTSUP, and an error reply -EREMOTEIO in the stub's words. */
int remote_ask(struct remote *remote, struct error *error, const char *format, ...) PRINTF_LIKE(3);

/* The same, and the reply must be OK. */
int remote_order(struct remote *remote, struct error *error, const char *format, ...)
	PRINTF_LIKE(3);

/* Reports the last reply as no answer to `request`. Returns -EPROTO. */
int remote_bad_reply(const struct remote *remote, const char *request, struct error *error);

static inline struct scanner remote_reply(const struct remote *remote)
{
	return scanner_over(remote->reply.data, remote->reply.size);
}

/* Stops a running program in all-stop mode. A stop reply follows. */
static inline int remote_interrupt(struct remote *remote, struct error *error)
{
	return remote_send_raw(remote, "\3", 1, error);
}
