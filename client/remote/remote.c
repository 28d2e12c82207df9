#include "client/remote/remote.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <sys/socket.h>
#include <unistd.h>

#include "base/clock.h"
#include "client/remote/connect.h"

enum {
	RECEIVE_SIZE = 256 * 1024,
	SMALLEST_PACKET_SIZE = 400, /* what GDB assumes of a stub that does not say */
	MOST_RETRIES = 3,
	MILLISECOND = 1000 * 1000,
	LONGEST_TIMEOUT_SECONDS = 24 * 60 * 60,
};

void remote_adopt(struct remote *remote, int fd, pid_t child, int timeout)
{
	*remote = (struct remote){
		.fd = fd,
		.child = child,
		.timeout = timeout ? timeout : REMOTE_DEFAULT_TIMEOUT,
		.is_serial = isatty(fd),
		.acknowledges = true,
		.wake_fd = -1,
		.packet_size = SMALLEST_PACKET_SIZE,
		.reader = { .limit = REMOTE_LARGEST_REPLY,
			    .notifications = true,
			    .is_noisy = isatty(fd) },
	};
	if (fd >= 0)
		fcntl(fd, F_SETFL, O_NONBLOCK);
}

int remote_open(struct remote *remote, const struct remote_options *options, struct error *error)
{
	pid_t child = 0;
	int fd = connect_to_stub(options->address, options->baud, &child, error);

	remote_adopt(remote, fd, child, options->timeout);
	return MIN(fd, 0);
}

void remote_close(struct remote *remote)
{
	if (remote->fd >= 0)
		close(remote->fd);
	if (remote->child > 0)
		connect_await_exit(remote->child, remote->timeout);
	buffer_free(&remote->reply);
	buffer_free(&remote->features);
	buffer_free(&remote->notifications);
	buffer_free(&remote->reader.payload);
	buffer_free(&remote->input);
	buffer_free(&remote->last_frame);
	*remote = (struct remote){ .fd = -1, .wake_fd = -1 };
}

uint64_t remote_deadline(int timeout)
{
	return timeout < 0 ? UINT64_MAX : clock_now() + (uint64_t)timeout * MILLISECOND;
}

static int wait_until_ready(const struct remote *remote, short events, uint64_t deadline,
			    struct error *error)
{
	bool is_endless = deadline == UINT64_MAX;
	struct pollfd fds[] = { { .fd = remote->fd, .events = events },
				{ .fd = is_endless ? remote->wake_fd : -1, .events = POLLIN } };

	for (uint64_t now = clock_now(); now < deadline; now = clock_now()) {
		int left = is_endless ? -1 : (int)((deadline - now) / MILLISECOND) + 1;

		if (poll(fds, COUNT_OF(fds), left) < 0 && errno != EINTR)
			return error_system(error, -errno, "cannot wait for the stub");
		if (fds[1].revents)
			return error_set(error, -EINTR, "interrupted");
		if (fds[0].revents)
			return 0;
	}
	return error_set(error, -ETIMEDOUT, "the stub did not %s in time",
			 events == POLLIN ? "answer" : "read what was sent");
}

static int connection_failed(int code, struct error *error)
{
	if (code == 0 || code == EPIPE || code == ECONNRESET)
		return error_set(error, -ECONNRESET, "the stub closed the connection");
	error_system(error, -code, "lost the connection to the stub");
	return -ECONNRESET;
}

static int write_all(struct remote *remote, const char *bytes, size_t size, struct error *error)
{
	int status = 0;

	while (status == 0 && size > 0) {
		ssize_t sent = remote->is_serial ? write(remote->fd, bytes, size)
						 : send(remote->fd, bytes, size, MSG_NOSIGNAL);

		if (sent >= 0) {
			bytes += sent;
			size -= (size_t)sent;
		} else if (errno == EAGAIN || errno == EINTR) {
			status = wait_until_ready(remote, POLLOUT, remote_deadline(remote->timeout),
						  error);
		} else {
			status = connection_failed(errno, error);
		}
	}
	return status;
}

int remote_send_raw(struct remote *remote, const char *bytes, size_t size, struct error *error)
{
	buffer_clear(&remote->last_frame);
	return write_all(remote, bytes, size, error);
}

int remote_send(struct remote *remote, const char *payload, size_t size, struct error *error)
{
	buffer_clear(&remote->last_frame);
	frame_write(&remote->last_frame, '$', payload, size);
	if (remote->last_frame.failed)
		return error_system(error, -ENOMEM, "cannot send a packet");
	remote->retries = 0;
	return write_all(remote, remote->last_frame.data, remote->last_frame.size, error);
}

static int fill_input(struct remote *remote, uint64_t deadline, struct error *error)
{
	int status = wait_until_ready(remote, POLLIN, deadline, error);
	ssize_t size;
	char *room;

	if (status < 0)
		return status;
	buffer_clear(&remote->input);
	remote->input_taken = 0;
	room = buffer_reserve(&remote->input, RECEIVE_SIZE);
	if (!room)
		return error_system(error, -ENOMEM, "cannot read a reply");
	size = read(remote->fd, room, RECEIVE_SIZE);
	if (size > 0)
		remote->input.size = (size_t)size;
	else if (size == 0 || (errno != EAGAIN && errno != EINTR))
		return connection_failed(size == 0 ? 0 : errno, error);
	return 0;
}

static int take_payload(struct remote *remote, enum frame_event event, struct error *error)
{
	const struct buffer *payload = &remote->reader.payload;
	struct error ignored;

	/* A stub may leave right after its last reply, which is good all the same. */
	if (event == FRAME_PACKET && remote->acknowledges)
		write_all(remote, "+", 1, &ignored);
	remote->retries = 0;
	buffer_clear(&remote->reply);
	if (!frame_expand(&remote->reply, payload->data, payload->size, REMOTE_LARGEST_REPLY))
		return error_set(error, -EPROTO, "the stub sent a bad run-length encoding");
	buffer_string(&remote->reply);
	if (remote->reply.failed)
		return error_system(error, -ENOMEM, "cannot read a reply");
	return (int)event;
}

/* Returns FRAME_MORE if the event is of no interest to the caller. */
static int take_frame(struct remote *remote, enum frame_event event, struct error *error)
{
	switch (event) {
	case FRAME_PACKET:
	case FRAME_NOTIFICATION:
		return take_payload(remote, event, error);
	case FRAME_CORRUPT:
		if (!remote->acknowledges || ++remote->retries > MOST_RETRIES)
			return error_set(error, -EPROTO, "the stub's reply has a wrong checksum");
		return write_all(remote, "-", 1, error);
	case FRAME_OVERSIZE:
		return error_set(error, -EPROTO, "the stub sent a packet of over %d bytes",
				 REMOTE_LARGEST_REPLY);
	case FRAME_NAK:
		if (!remote->acknowledges || remote->last_frame.size == 0)
			return FRAME_NAK;
		if (++remote->retries > MOST_RETRIES)
			return error_set(error, -EPROTO, "the stub keeps rejecting a sound packet");
		return write_all(remote, remote->last_frame.data, remote->last_frame.size, error);
	case FRAME_ACK:
		buffer_clear(&remote->last_frame);
		return FRAME_ACK;
	default:
		return FRAME_MORE;
	}
}

static int read_frame(struct remote *remote, struct error *error)
{
	struct scanner input = scanner_over(remote->input.data + remote->input_taken,
					    remote->input.size - remote->input_taken);
	enum frame_event event = frame_read(&remote->reader, &input);

	remote->input_taken = (size_t)(input.next - remote->input.data);
	return take_frame(remote, event, error);
}

int remote_next(struct remote *remote, uint64_t deadline, struct error *error)
{
	int event = FRAME_MORE;

	while (event == FRAME_MORE)
		event = remote->input_taken < remote->input.size
				? read_frame(remote, error)
				: fill_input(remote, deadline, error);
	return event;
}

bool remote_parse_timeout(const char *text, int *timeout)
{
	char *end;
	double seconds = strtod(text, &end);

	if (*end || !(seconds >= 0.001 && seconds <= LONGEST_TIMEOUT_SECONDS))
		return false;
	*timeout = (int)(seconds * 1000);
	return true;
}
