#include "client/debug/serve.h"

#include <poll.h>
#include <signal.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "transport/link.h"

enum source {
	FROM_SIGNALS,
	FROM_LISTENER,
	FROM_DEBUGGER,
	TO_DEBUGGER,
	FROM_STUB,
	SOURCE_COUNT
};

struct loop {
	const struct debug_server *server;
	struct link link;
	struct debug_session session;
	struct buffer reply;
	bool is_done;
	int exit_status;
};

int debug_server_take_signals(struct error *error)
{
	static const int taken[] = { SIGCHLD, SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGPIPE };
	sigset_t set;
	int fd;

	sigemptyset(&set);
	for (size_t i = 0; i < COUNT_OF(taken); i++)
		sigaddset(&set, taken[i]);
	signal(SIGCHLD, SIG_DFL); /* if it is ignored, a child's status is lost */
	sigprocmask(SIG_BLOCK, &set, NULL);
	fd = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	return fd < 0 ? error_system(error, -errno, "cannot wait for signals") : fd;
}

/* What is typed at the terminal is meant for GDB, which gets the signal as well. */
static void take_signal(struct loop *loop)
{
	pid_t gdb = loop->server->gdb;
	struct signalfd_siginfo info;
	int signal, status;

	if (read(loop->server->signals, &info, sizeof(info)) != sizeof(info))
		return;
	signal = (int)info.ssi_signo;
	if (gdb && signal == SIGCHLD && waitpid(gdb, &status, WNOHANG) == gdb) {
		loop->is_done = true;
		loop->exit_status =
			WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
	} else if (gdb && (signal == SIGTERM || signal == SIGHUP)) {
		kill(gdb, signal);
	} else if (!gdb && signal != SIGCHLD && signal != SIGPIPE) {
		loop->is_done = true;
		loop->exit_status = 128 + signal;
	}
}

static int accept_debugger(struct loop *loop, struct error *error)
{
	const struct debug_server *server = loop->server;
	struct connection connection;

	if (!listener_accept(server->listener, loop->link.is_open, &connection))
		return 0;
	if (!server->gdb && !connection.is_stdio && !connection.is_serial)
		log_line("Remote debugging from host %s", connection.peer);
	link_open(&loop->link, &connection);
	if (server->relay && relay_open(server->relay, error) < 0)
		return -EIO;
	return debug_session_open(&loop->session, server->debuggee, server->sysroot,
				  server->history)
		       ? 0
		       : error_no_memory(error);
}

static void drop_debugger(struct loop *loop)
{
	const struct debug_server *server = loop->server;

	if (!server->gdb)
		loop->is_done |=
			loop->session.has_detached || !listener_can_accept_again(server->listener);
	link_close(&loop->link);
	debug_session_close(&loop->session);
	if (server->relay)
		relay_close(server->relay);
	if (!server->gdb && !loop->is_done)
		listener_announce(server->listener);
}

static void answer_packets(struct loop *loop)
{
	struct relay *relay = loop->server->relay;
	struct link *link = &loop->link;
	enum link_event event;

	link_flush(link);
	while (!link_is_congested(link) && link_has_input(link)) {
		struct scanner packet;

		event = link_next(link);
		packet = scanner_of_buffer(&link->reader.payload);
		buffer_clear(&loop->reply);
		if (event == LINK_CORRUPT || event == LINK_OVERSIZE) {
			buffer_add_string(&loop->reply, "E01");
			link_send(link, '$', &loop->reply);
		} else if (event == LINK_INTERRUPT && relay) {
			relay_interrupt(relay);
		} else if (event == LINK_PACKET && !(relay && relay_pass(relay, packet, link)) &&
			   debug_session_answer(&loop->session, packet, &loop->reply)) {
			link_send(link, '$', &loop->reply);
		}
		link->acknowledges &= !loop->session.wants_no_acknowledgements;
		link_flush(link);
	}
}

/* The debugger is told by the end of its connection, and may connect again. */
static void hear_stub(struct loop *loop)
{
	struct error error;

	if (relay_take_replies(loop->server->relay, &loop->link, &error) == 0)
		return;
	log_notice("the replay has ended: %s", error.text);
	loop->link.has_ended = true;
}

static int take_turn(struct loop *loop, struct error *error)
{
	const struct relay *relay = loop->server->relay;
	struct link *link = &loop->link;
	bool is_congested = link_is_congested(link);
	struct pollfd sources[SOURCE_COUNT] = {
		[FROM_SIGNALS] = { loop->server->signals, .events = POLLIN },
		[FROM_LISTENER] = { listener_fd(loop->server->listener), .events = POLLIN },
		[FROM_DEBUGGER] = { link->is_open && !is_congested ? link->connection.input : -1,
				    .events = POLLIN },
		[TO_DEBUGGER] = { is_congested ? link->connection.output : -1, .events = POLLOUT },
		[FROM_STUB] = { relay && link->is_open && !is_congested ? relay_fd(relay) : -1,
				.events = POLLIN },
	};

	if (poll(sources, SOURCE_COUNT, -1) < 0)
		return errno == EINTR ? 0 : error_system(error, -errno, "cannot wait for GDB");
	if (sources[FROM_SIGNALS].revents)
		take_signal(loop);
	if (sources[FROM_DEBUGGER].revents)
		link_receive(link);
	if (sources[FROM_STUB].revents)
		hear_stub(loop);
	answer_packets(loop);
	if (link->has_ended)
		drop_debugger(loop);
	return sources[FROM_LISTENER].revents && !loop->is_done ? accept_debugger(loop, error) : 0;
}

int debug_server_run(const struct debug_server *server, struct error *error)
{
	struct loop loop = { .server = server };
	int status = 0;

	while (status == 0 && !loop.is_done)
		status = take_turn(&loop, error);
	link_close(&loop.link);
	debug_session_close(&loop.session);
	buffer_free(&loop.reply);
	return status ?: loop.exit_status;
}
