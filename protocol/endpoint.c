#include "config.h"

#include "protocol/endpoint.h"

#include <arpa/inet.h>
#include <errno.h>
#include <fcntl.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <string.h>
#include <unistd.h>

#include "base/number.h"
#include "protocol/scanner.h"
#include "protocol/serial.h"

enum {
	MAX_SOCKET_PATH = sizeof(((struct sockaddr_un *)NULL)->sun_path) - 1
};

static int set_name(struct endpoint *endpoint, struct scanner name, struct error *error)
{
	size_t limit =
		endpoint->kind == ENDPOINT_UNIX ? MAX_SOCKET_PATH : sizeof(endpoint->name) - 1;

	if (scanner_left(&name) > limit)
		return error_set(error, -ENAMETOOLONG, "'%.40s...' is longer than %zu bytes",
				 name.next, limit);
	memcpy(endpoint->name, name.next, scanner_left(&name));
	return 0;
}

static int parse_path(struct endpoint *endpoint, enum endpoint_kind kind, struct scanner path,
		      struct error *error)
{
	endpoint->kind = kind;
	if (scan_end(&path))
		return error_set(error, -EINVAL, "the path to connect through is empty");
	return set_name(endpoint, path, error);
}

static int parse_host(struct endpoint *endpoint, struct scanner host, struct error *error)
{
	const char *text = host.next;

	if (scan_char(&host, '[')) {
		if (scanner_left(&host) < 2 || host.end[-1] != ']')
			return error_set(error, -EINVAL, "'%s' is not of the form [ADDRESS]:PORT",
					 text);
		host.end--;
	}
	return set_name(endpoint, host, error);
}

static int parse_tcp(struct endpoint *endpoint, struct scanner text, struct error *error)
{
	const char *colon = memrchr(text.next, ':', scanner_left(&text));
	uint64_t port;

	endpoint->kind = ENDPOINT_TCP;
	if (!number_parse(colon ? colon + 1 : text.next, UINT16_MAX, &port))
		return error_set(error, -EINVAL, "'%s' does not end in a port from 0 to 65535",
				 text.next);
	endpoint->port = (uint16_t)port;
	return colon ? parse_host(endpoint, (struct scanner){ text.next, colon }, error) : 0;
}

static bool scan_tcp_prefix(struct scanner *text, int *family)
{
	if (scan_literal(text, "tcp4:"))
		*family = AF_INET;
	else if (scan_literal(text, "tcp6:"))
		*family = AF_INET6;
	else
		return scan_literal(text, "tcp:");
	return true;
}

/* Names under /dev/serial/by-path have colons in them, but no host has a slash. */
static bool looks_like_tcp(const char *text)
{
	return *text && !strchr(text, '/') &&
	       (strchr(text, ':') || text[strspn(text, "0123456789")] == '\0');
}

int endpoint_parse(struct endpoint *endpoint, const char *text, struct error *error)
{
	struct scanner rest = scanner_over(text, strlen(text));

	*endpoint = (struct endpoint){ .kind = ENDPOINT_STDIO, .family = AF_UNSPEC };
	if (scan_equals(&rest, "-") || scan_equals(&rest, "stdio"))
		return 0;
	if (scan_literal(&rest, "unix:"))
		return parse_path(endpoint, ENDPOINT_UNIX, rest, error);
	if (scan_literal(&rest, "udp:") || scan_literal(&rest, "udp4:") ||
	    scan_literal(&rest, "udp6:"))
		return error_set(error, -EPROTONOSUPPORT, "'%s': UDP is not supported; use TCP",
				 text);
	if (scan_tcp_prefix(&rest, &endpoint->family) || looks_like_tcp(text))
		return parse_tcp(endpoint, rest, error);
	return parse_path(endpoint, ENDPOINT_SERIAL, rest, error);
}

socklen_t socket_address_size(const union socket_address *address)
{
	if (address->any.sa_family == AF_UNIX)
		return sizeof(address->local);
	return address->any.sa_family == AF_INET ? sizeof(address->v4) : sizeof(address->v6);
}

static void add_address(struct endpoint_addresses *addresses, const struct endpoint *endpoint,
			union socket_address *address)
{
	if (addresses->count == ENDPOINT_MAX_ADDRESSES ||
	    (endpoint->family != AF_UNSPEC && endpoint->family != address->any.sa_family))
		return;
	address->v4.sin_port = htons(endpoint->port); /* both families keep it there */
	for (size_t i = 0; i < addresses->count; i++)
		if (memcmp(&addresses->items[i], address, socket_address_size(address)) == 0)
			return;
	addresses->items[addresses->count++] = *address;
}

static bool add_numeric(struct endpoint_addresses *addresses, const struct endpoint *endpoint,
			const char *host)
{
	union socket_address address = { .local = { 0 } };

	if (inet_pton(AF_INET, host, &address.v4.sin_addr) == 1)
		address.any.sa_family = AF_INET;
	else if (inet_pton(AF_INET6, host, &address.v6.sin6_addr) == 1)
		address.any.sa_family = AF_INET6;
	else
		return false;
	add_address(addresses, endpoint, &address);
	return true;
}

#ifdef STATIC_STUB
static int add_named(UNUSED struct endpoint_addresses *addresses, const struct endpoint *endpoint,
		     struct error *error)
{
	return error_set(error, -EINVAL,
			 "a static build cannot look up '%s'; give a numeric address or localhost",
			 endpoint->name);
}
#else
static int add_named(struct endpoint_addresses *addresses, const struct endpoint *endpoint,
		     struct error *error)
{
	struct addrinfo hints = { .ai_family = endpoint->family, .ai_socktype = SOCK_STREAM };
	struct addrinfo *found;
	int status = getaddrinfo(endpoint->name, NULL, &hints, &found);

	if (status != 0)
		return error_set(error, -EHOSTUNREACH, "%s: cannot resolve name: %s",
				 endpoint->name, gai_strerror(status));
	for (const struct addrinfo *each = found; each; each = each->ai_next) {
		union socket_address address = { .local = { 0 } };

		memcpy(&address, each->ai_addr, MIN(each->ai_addrlen, sizeof(address)));
		add_address(addresses, endpoint, &address);
	}
	freeaddrinfo(found);
	return 0;
}
#endif

int endpoint_resolve(const struct endpoint *endpoint, struct endpoint_addresses *addresses,
		     struct error *error)
{
	int status = 0;

	memset(addresses, 0, sizeof(*addresses));
	if (endpoint->kind == ENDPOINT_UNIX) {
		struct sockaddr_un *local = &addresses->items[addresses->count++].local;

		local->sun_family = AF_UNIX;
		memcpy(local->sun_path, endpoint->name, MAX_SOCKET_PATH);
	} else if (!*endpoint->name || strcasecmp(endpoint->name, "localhost") == 0) {
		add_numeric(addresses, endpoint, "127.0.0.1");
		add_numeric(addresses, endpoint, "::1");
	} else if (!add_numeric(addresses, endpoint, endpoint->name)) {
		status = add_named(addresses, endpoint, error);
	}
	if (status == 0 && addresses->count == 0)
		return error_set(error, -EAFNOSUPPORT, "'%s' is not an IPv%d address",
				 endpoint->name, endpoint->family == AF_INET ? 4 : 6);
	return status;
}

void endpoint_tune_socket(int fd)
{
	static const struct {
		int level, name, value;
	} settings[] = {
		{ IPPROTO_TCP, TCP_NODELAY, 1 },
		{ SOL_SOCKET, SO_KEEPALIVE, 1 },
		{ IPPROTO_TCP, TCP_KEEPIDLE, 15 },
		{ IPPROTO_TCP, TCP_KEEPINTVL, 5 },
		/* Keep-alive probes wait while data is unacknowledged; this covers both cases. */
		{ IPPROTO_TCP, TCP_USER_TIMEOUT, 60 * 1000 },
	};

	for (size_t i = 0; i < COUNT_OF(settings); i++)
		setsockopt(fd, settings[i].level, settings[i].name, &settings[i].value,
			   sizeof(int));
}

static int connect_to(const union socket_address *address)
{
	int fd = socket(address->any.sa_family, SOCK_STREAM | SOCK_CLOEXEC, 0);
	int status;

	if (fd < 0)
		return -errno;
	if (address->any.sa_family != AF_UNIX)
		endpoint_tune_socket(fd);
	if (connect(fd, &address->any, socket_address_size(address)) == 0)
		return fd;
	status = -errno;
	close(fd);
	return status;
}

static int connect_socket(const struct endpoint *endpoint, struct error *error)
{
	struct endpoint_addresses addresses;
	int status = endpoint_resolve(endpoint, &addresses, error);

	if (status < 0)
		return status;
	for (size_t i = 0; i < addresses.count; i++) {
		int fd = connect_to(&addresses.items[i]);

		if (fd >= 0)
			return fd;
		if (status != -ECONNREFUSED) /* which says more than "there is no IPv6 here" */
			status = fd;
	}
	if (endpoint->kind == ENDPOINT_UNIX)
		return error_system(error, status, "cannot connect to %s", endpoint->name);
	return error_system(error, status, "cannot connect to port %u of %s", endpoint->port,
			    *endpoint->name ? endpoint->name : "localhost");
}

int endpoint_connect(const struct endpoint *endpoint, unsigned baud, struct error *error)
{
	int fd;

	if (endpoint->kind == ENDPOINT_STDIO)
		return error_set(error, -EINVAL, "only a stub can talk through standard input");
	if (endpoint->kind != ENDPOINT_SERIAL)
		return connect_socket(endpoint, error);
	fd = serial_open(endpoint->name, baud, error);
	if (fd >= 0)
		fcntl(fd, F_SETFL, 0);
	return fd;
}
