/*
 * Where a stub and its client meet, as written on a command line:
 *
 *     PORT  :PORT  HOST:PORT  [IPV6]:PORT    each with an optional tcp:, tcp4: or tcp6: before it
 *     unix:PATH
 *     -  stdio
 *     PATH                                   a serial line
 */
#pragma once

#include <netinet/in.h>
#include <stdint.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/error.h"

enum {
	ENDPOINT_MAX_ADDRESSES = 8
};

enum endpoint_kind {
	ENDPOINT_TCP,
	ENDPOINT_UNIX,
	ENDPOINT_STDIO,
	ENDPOINT_SERIAL,
};

struct endpoint {
	enum endpoint_kind kind;
	char name[256]; /* the path, or the host, which is empty for loopback */
	int family;	/* AF_UNSPEC unless the text chose a version of IP */
	uint16_t port;
};

union socket_address {
	struct sockaddr any;
	struct sockaddr_in v4;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
};

struct endpoint_addresses {
	union socket_address items[ENDPOINT_MAX_ADDRESSES];
	size_t count;
};

/* Does no I/O. */
int endpoint_parse(struct endpoint *endpoint, const char *text, struct error *error);

/*
 * The addresses, at least one, of a TCP or Unix endpoint. A static build knows only numeric
 * addresses and `localhost`.
 */
int endpoint_resolve(const struct endpoint *endpoint, struct endpoint_addresses *addresses,
		     struct error *error);

/*
 * Returns a blocking, close-on-exec descriptor, or a negative errno. `baud` is for a serial line,
 * and zero keeps its speed. Standard input and output cannot be connected to.
 */
int endpoint_connect(const struct endpoint *endpoint, unsigned baud, struct error *error);

/* Has a TCP socket send at once, and fail within about a minute of its peer's vanishing. */
void endpoint_tune_socket(int fd);

socklen_t socket_address_size(const union socket_address *address);
