#include "client/capture/interrupt.h"

#include <errno.h>
#include <poll.h>
#include <signal.h>
#include <sys/socket.h>

enum {
	LONGEST_QUERY = 2000 /* milliseconds; the supervisor may have been stopped */
};

bool interrupt_take(struct interrupt *interrupt)
{
	unsigned char signal;

	while (!interrupt->signal) {
		ssize_t size = recv(interrupt->fd, &signal, 1, MSG_DONTWAIT);

		if (size < 0 && errno == EAGAIN)
			return false;
		interrupt->signal = size == 1 ? signal : SIGKILL;
	}
	return true;
}

static void say(const struct interrupt *interrupt, char message)
{
	send(interrupt->fd, &message, 1, MSG_NOSIGNAL | MSG_DONTWAIT);
}

bool interrupt_ask(struct interrupt *interrupt)
{
	if (interrupt_take(interrupt))
		return true;
	say(interrupt, INTERRUPT_QUERY);
	poll(&(struct pollfd){ .fd = interrupt->fd, .events = POLLIN }, 1, LONGEST_QUERY);
	return interrupt_take(interrupt);
}

void interrupt_release_program(struct interrupt *interrupt)
{
	say(interrupt, INTERRUPT_RELEASED);
}
