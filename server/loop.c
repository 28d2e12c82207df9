#include "server/loop.h"

#include <errno.h>
#include <poll.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "server/demise.h"
#include "server/packets/dispatch.h"
#include "server/packets/stop_reply.h"
#include "server/patience.h"

enum source {
	FROM_SIGNALS,
	FROM_LISTENER,
	FROM_CLIENT,
	TO_CLIENT,
	FROM_SERVICES,
	SOURCE_COUNT
};

struct loop {
	struct session *session;
	struct listener *listener;
	struct pollfd sources[SOURCE_COUNT];
	struct patience patience;
	int fatal_signal;
};

static void accept_client(struct loop *loop)
{
	struct link *link = &loop->session->link;
	struct connection connection;

	if (!listener_accept(loop->listener, link->is_open, &connection))
		return;
	if (!connection.is_stdio && !connection.is_serial)
		log_line("Remote debugging from host %s", connection.peer);
	link_open(link, &connection);
	loop->session->tracer.policy.passed_signals = 0;
	loop->session->can_have_another_client =
		!loop->session->options->once && listener_can_accept_again(loop->listener);
}

static void drop_client(struct loop *loop)
{
	struct session *session = loop->session;
	bool has_work = session->options->multi || session->client.is_extended;

	session->wants_disconnect = false;
	link_close(&session->link);
	session_forget_client(session);
	has_work |= thread_id_find(&session->tracer, (struct thread_id){ 0 }) != NULL;
	if (!has_work || !session->can_have_another_client) {
		session->wants_exit = true;
		return;
	}
	/* What is left running must not wait for someone to tell of its signals. */
	session->tracer.policy.passed_signals = UINT64_MAX;
	log_line("Remote side has terminated connection; listening for another.");
	listener_announce(loop->listener);
}

static void serve_client(struct loop *loop)
{
	struct session *session = loop->session;
	struct link *link = &session->link;
	const struct buffer *payload = &link->reader.payload;

	switch (link_next(link)) {
	case LINK_PACKET:
		dispatch_packet(session, scanner_over(payload->data, payload->size));
		break;
	case LINK_INTERRUPT:
		session->client.wants_interrupt = true;
		break;
	case LINK_CORRUPT:
		dispatch_refuse(session, "wrong checksum");
		break;
	case LINK_OVERSIZE:
		dispatch_refuse(session, "the packet is larger than PacketSize");
		break;
	case LINK_IDLE:
		break;
	}
}

static bool has_work_in_hand(const struct session *session)
{
	return (link_has_input(&session->link) && !link_is_congested(&session->link)) ||
	       tracer_has_work(&session->tracer);
}

static void wait_for_work(struct loop *loop)
{
	struct tracer *tracer = &loop->session->tracer;
	const struct link *link = &loop->session->link;
	bool is_congested = link_is_congested(link);
	struct pollfd *sources = loop->sources;

	sources[FROM_CLIENT].fd = link->is_open && !is_congested ? link->connection.input : -1;
	sources[TO_CLIENT].fd = is_congested ? link->connection.output : -1;
	sources[FROM_SERVICES].fd = services_fd(tracer);
	patience_begin(&loop->patience);
	do {
		if (services_run(tracer))
			patience_reward(&loop->patience);
		if (has_work_in_hand(loop->session)) {
			poll(sources, SOURCE_COUNT, 0);
			return;
		}
		if (!patience_lasts(&loop->patience)) {
			poll(sources, SOURCE_COUNT, services_may_sleep(tracer) ? -1 : 0);
			return;
		}
	} while (poll(sources, SOURCE_COUNT, 0) == 0);
	patience_reward(&loop->patience);
}

static void take_turn(struct loop *loop)
{
	struct session *session = loop->session;
	const struct pollfd *sources = loop->sources;

	if (sources[FROM_SIGNALS].revents) {
		pid_t child;

		loop->fatal_signal = demise_read_signal(sources[FROM_SIGNALS].fd, &child);
		tracer_hear_of(&session->tracer, child);
	}
	tracer_collect_heard(&session->tracer);
	if (sources[FROM_SERVICES].revents)
		services_acknowledge(&session->tracer);
	if (sources[FROM_CLIENT].revents)
		link_receive(&session->link);
	if (!link_is_congested(&session->link))
		serve_client(loop);
	/* Before any thread is resumed, as an event in hand would only stop them all again. */
	stop_reply_send_due(session);
	tracer_advance(&session->tracer);
	stop_reply_send_due(session);
	link_flush(&session->link);
	if (session->wants_disconnect ||
	    (session->link.has_ended && !link_has_input(&session->link)))
		drop_client(loop);
	if (sources[FROM_LISTENER].revents && !session->wants_exit)
		accept_client(loop);
}

int loop_run(struct session *session, struct listener *listener, int signals)
{
	struct loop loop = {
		.session = session,
		.listener = listener,
		.sources = { [FROM_SIGNALS] = { .fd = signals, .events = POLLIN },
			     [FROM_LISTENER] = { .fd = listener_fd(listener), .events = POLLIN },
			     [FROM_CLIENT].events = POLLIN,
			     [TO_CLIENT].events = POLLOUT,
			     [FROM_SERVICES].events = POLLIN },
	};

	patience_init(&loop.patience);
	while (!session->wants_exit && !loop.fatal_signal) {
		wait_for_work(&loop);
		take_turn(&loop);
	}
	return loop.fatal_signal;
}

void loop_await_child(pid_t pid, int signals)
{
	struct pollfd source = { .fd = signals, .events = POLLIN };
	pid_t child;

	while (waitpid(pid, NULL, WNOHANG) == 0 && poll(&source, 1, -1) > 0 &&
	       !demise_read_signal(signals, &child))
		continue;
}
