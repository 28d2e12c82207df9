#include "server/packets/past_target.h"

#include <inttypes.h>
#include <poll.h>

#include "protocol/codec.h"
#include "protocol/signals.h"
#include "server/packets/dispatch.h"
#include "server/packets/saved_target.h"
#include "server/packets/stop_reply.h"

static struct travel *travel_of(const struct session *session)
{
	return session->travel->travel;
}

static struct replay *replay_of(const struct session *session)
{
	return travel_replay(travel_of(session));
}

static struct thread_id id_of(const struct session *session, pid_t tid)
{
	return (struct thread_id){ travel_of(session)->pid, tid };
}

static bool names_process(const struct session *session, struct thread_id id)
{
	return id.pid <= 0 || id.pid == travel_of(session)->pid;
}

static int find_thread(struct session *session, struct thread_id *id)
{
	const struct replay *replay = replay_of(session);
	pid_t tid = id->tid > 0 ? id->tid : session->travel->outcome.tid;

	if (!names_process(session, *id) || !replay_thread(replay, tid))
		return live_find_thread(session, id) == 0 && !names_process(session, *id) ? 0
											  : -ESRCH;
	*id = id_of(session, tid);
	return 0;
}

/* The threads of other processes stay listed, or the client would take them to have exited. */
static int list_threads(struct session *session, thread_id_list *list)
{
	int status = live_list_threads(session, list);

	for (size_t i = list->count; i-- > 0;)
		if (list->items[i].pid == travel_of(session)->pid)
			array_swap_remove(list, i);
	array_for_each(thread, &replay_of(session)->threads)
		if (!array_push(list, id_of(session, thread->tid)))
			return -ENOMEM;
	return status;
}

static bool is_chosen(const struct session *session)
{
	return names_process(session, session->client.general);
}

static pid_t chosen_thread(const struct session *session)
{
	pid_t tid = session->client.general.tid;

	return tid > 0 ? tid : session->travel->outcome.tid;
}

static const struct arch *register_layout(struct session *session)
{
	if (!is_chosen(session))
		return live_target.register_layout(session);
	if (replay_thread(replay_of(session), chosen_thread(session)))
		return replay_of(session)->replica.arch;
	error_set(&session->error, -ESRCH, "no such thread at this moment");
	return NULL;
}

static int read_register(struct session *session, unsigned number, void *value)
{
	if (!is_chosen(session))
		return live_target.read_register(session, number, value);
	return replay_read_register(replay_of(session), chosen_thread(session), number, value);
}

static int write_registers(struct session *session, unsigned first, const struct buffer *values)
{
	struct replay *replay = replay_of(session);
	const struct register_info *registers = replay->replica.arch->registers;
	int status = 0;

	if (!is_chosen(session))
		return live_target.write_registers(session, first, values);
	travel_note_edit(travel_of(session), chosen_thread(session));
	for (size_t at = 0, i = first; status == 0 && at < values->size; at += registers[i++].size)
		status = replay_write_register(replay, chosen_thread(session), (unsigned)i,
					       values->data + at);
	return status;
}

/* Of large shared memory, a replay has only the bytes that the program has read. */
static ssize_t read_replay(void *context, addr_t address, void *data, size_t size)
{
	const struct travel *travel = context;

	array_for_each(range, &travel->recording.timeline.uncopied)
		if (range_overlaps(*range, range_at(address, size)))
			size = range->start - MIN(range->start, address);
	return (ssize_t)memory_read(&travel_replay(travel)->replica.memory, address, data, size);
}

static ssize_t read_memory(struct session *session, addr_t address, void *data, size_t size)
{
	if (!is_chosen(session))
		return live_target.read_memory(session, address, data, size);
	return read_replay(travel_of(session), address, data, size);
}

static int write_memory(struct session *session, addr_t address, const void *data, size_t size)
{
	if (!is_chosen(session))
		return live_target.write_memory(session, address, data, size);
	replay_of(session)->is_spoiled = true;
	stage_note_write(&travel_of(session)->navigator.player.stage, range_at(address, size));
	return memory_write(&replay_of(session)->replica.memory, address, data, size);
}

static int view_thread(struct session *session, struct thread_id id, struct program_view *view,
		       addr_t *thread_pointer)
{
	struct replay *replay = replay_of(session);
	const struct thread_state *thread = replay_thread(replay, id.tid);

	if (!names_process(session, id))
		return live_view_thread(session, id, view, thread_pointer);
	*view = (struct program_view){ replay->replica.pid,  replay->replica.arch->pointer_size,
				       travel_of(session),   read_replay,
				       replay->replica.arch, NULL };
	if (thread_pointer && !thread)
		return -ESRCH;
	if (thread_pointer)
		*thread_pointer = travel_thread_pointer(&thread->general);
	return 0;
}

static int check_watchpoints(const struct travel *travel)
{
	const struct arch *arch = travel_replay(travel)->replica.arch;
	ARRAY(struct watch) watches = { 0 };
	int status = 0;

	array_for_each(point, &travel->points)
		if (point->watch.kind && !array_push(&watches, point->watch))
			status = -ENOMEM;
	status = status ?: arch->check_watches(arch, watches.items, watches.count);
	array_free(&watches);
	return status;
}

static int change_point(struct session *session, struct watch watch,
			struct breakpoint_actions *actions)
{
	struct travel *travel = travel_of(session);
	int status;

	if (!is_chosen(session))
		return -EXDEV;
	if (!actions) {
		stop_points_clear(&travel->points, watch);
		return 0;
	}
	status = stop_points_set(&travel->points, watch, actions);
	if (status == 0 && watch.kind && (status = check_watchpoints(travel)) < 0)
		stop_points_clear(&travel->points, watch);
	return status;
}

static bool is_interrupted(void *context)
{
	struct session *session = context;
	struct link *link = &session->link;
	sigset_t pending;

	if (poll(&(struct pollfd){ .fd = link->connection.input, .events = POLLIN }, 1, 0) > 0)
		link_receive(link);
	sigpending(&pending);
	/* In all-stop mode a client sends nothing but Ctrl-C before the stop reply. */
	return link_has_input(link) || link->has_ended || sigismember(&pending, SIGTERM) ||
	       sigismember(&pending, SIGINT) || sigismember(&pending, SIGHUP);
}

void past_allow_interrupt(struct session *session)
{
	struct player *player = &travel_of(session)->navigator.player;

	player->is_interrupted = is_interrupted;
	player->context = session;
}

void past_move(struct session *session, const struct move *move)
{
	struct travel_session *own = session->travel;

	past_allow_interrupt(session);
	own->has_stop = own->saved ? saved_move(&own->saved->history, move, &own->outcome)
				   : travel_move(own->travel, move, &own->outcome);
	if (!own->has_stop)
		travel_end_visit(own->travel);
	session->client.target = !own->travel->is_in_past ? &live_target
				 : own->saved		  ? &own->saved->target
							  : &past_target;
	if (own->has_stop && own->outcome.arrival == ARRIVED_INTERRUPTED)
		own->has_been_interrupted = true;
}

/* A signal that the client passes is not delivered: the past is as it was. */
static int resume(struct session *session, const resume_action_list *actions)
{
	struct travel *travel = travel_of(session);
	struct move move = { .tid = chosen_thread(session), .is_alone = true };
	size_t count = 0;

	array_for_each(action, actions) {
		if (!names_process(session, action->id) || action->kind == RESUME_STOP)
			continue;
		move.is_alone &= action->id.tid > 0 && count == 0;
		if (count++ == 0 || action->kind == RESUME_STEP)
			move.tid = action->id.tid > 0 ? action->id.tid : move.tid;
		if (action->kind == RESUME_STEP && move.kind != MOVE_STEP) {
			move.kind = MOVE_STEP;
			move.range = action->range;
		}
	}
	if (count == 0)
		return error_set(&session->error, -EBUSY,
				 "process %d is in the past, so no other can run", travel->pid);
	if (!session->travel->saved && travel->navigator.clock == travel->navigator.last &&
	    !travel_is_diverted(travel)) {
		travel_end_visit(travel);
		session->client.target = &live_target;
		return live_resume(session, actions);
	}
	past_move(session, &move);
	return 0;
}

static void add_reason(struct session *session, const struct outcome *outcome, struct buffer *reply)
{
	const struct hit *hit = &outcome->hit;

	if (outcome->arrival == ARRIVED_AT_BEGIN || outcome->arrival == ARRIVED_AT_END)
		buffer_printf(reply, "replaylog:%s;",
			      outcome->arrival == ARRIVED_AT_END ? "end" : "begin");
	else if (outcome->arrival != ARRIVED_AT_HIT || hit->kind == HIT_SIGNAL)
		return;
	else if (hit->watch.kind)
		stop_reply_add_watch(session, reply, hit->watch);
	else if (session->client.features.swbreak)
		buffer_add_string(reply, "swbreak:;");
}

static int signal_of(const struct outcome *outcome)
{
	if (outcome->arrival == ARRIVED_AT_HIT && outcome->hit.kind == HIT_SIGNAL)
		return outcome->hit.signal.si_signo;
	return outcome->arrival == ARRIVED_INTERRUPTED ? SIGINT : SIGTRAP;
}

static void add_registers(struct session *session, struct buffer *reply)
{
	const struct arch *arch = session->client.target->register_layout(session);
	uint8_t value[ARCH_MAX_REGISTER_SIZE];

	for (size_t i = 0; arch && i < 3; i++) {
		unsigned number = (const unsigned[]){ arch->fp_register, arch->sp_register,
						      arch->pc_register }[i];

		if (session->client.target->read_register(session, number, value) < 0)
			continue;
		buffer_printf(reply, "%02x:", number);
		hex_encode(reply, value, arch->registers[number].size);
		buffer_add_char(reply, ';');
	}
}

static void write_stop(struct session *session, const struct outcome *outcome, int signal,
		       struct buffer *reply)
{
	struct thread_id chosen = session->client.general;

	session->client.general = id_of(session, outcome->tid);
	buffer_printf(reply, "T%02x", (unsigned)signal_to_wire(signal));
	add_reason(session, outcome, reply);
	add_registers(session, reply);
	buffer_add_string(reply, "thread:");
	thread_id_write(reply, session->client.general, session->client.features.multiprocess);
	buffer_add_char(reply, ';');
	session->client.general = chosen;
}

void past_write_stop(struct session *session, struct buffer *reply)
{
	const struct outcome *outcome = &session->travel->outcome;

	write_stop(session, outcome, signal_of(outcome), reply);
	session->client.general = id_of(session, outcome->tid);
}

static int handle_why(struct session *session, struct scanner *args UNUSED, struct buffer *reply)
{
	past_write_stop(session, reply);
	return 0;
}

static int handle_thread_stop(struct session *session, struct scanner *args, struct buffer *reply)
{
	const struct outcome *last = &session->travel->outcome;
	struct thread_id id;

	if (!scan_thread_id(args, &id) || !scan_end(args))
		return -EINVAL;
	if (!replay_thread(replay_of(session), id.tid))
		return -ESRCH;
	if (id.tid == last->tid)
		write_stop(session, last, signal_of(last), reply);
	else
		write_stop(session, &(struct outcome){ .tid = id.tid }, 0, reply);
	return 0;
}

static int handle_threads_info(struct session *session, struct scanner *args UNUSED,
			       struct buffer *reply)
{
	struct buffer json = { 0 };

	buffer_add_char(&json, '[');
	array_for_each(thread, &replay_of(session)->threads)
		buffer_printf(&json, "%s{\"tid\":%d}", json.size > 1 ? "," : "", thread->tid);
	buffer_add_char(&json, ']');
	return reply_with_json(reply, &json);
}

static int handle_was_attached(struct session *session, struct scanner *args UNUSED,
			       struct buffer *reply)
{
	buffer_add_char(reply, session->travel->was_attached ? '1' : '0');
	return 0;
}

static int read_siginfo(struct session *session, struct buffer *out)
{
	const struct outcome *outcome = &session->travel->outcome;
	siginfo_t info = { .si_signo = signal_of(outcome) };

	if (outcome->arrival == ARRIVED_AT_HIT && outcome->hit.kind == HIT_SIGNAL)
		info = outcome->hit.signal;
	buffer_add(out, &info, sizeof(info));
	return 0;
}

static const struct packet packets[] = {
	{ "?", handle_why },
	{ "qThreadStopInfo*", handle_thread_stop },
	{ "jThreadsInfo", handle_threads_info },
	{ "qAttached", handle_was_attached },
	{ 0 },
};

const struct target past_target = {
	.find_thread = find_thread,
	.list_threads = list_threads,
	.register_layout = register_layout,
	.read_register = read_register,
	.write_registers = write_registers,
	.read_memory = read_memory,
	.write_memory = write_memory,
	.resume = resume,
	.view_thread = view_thread,
	.change_point = change_point,
	.read_siginfo = read_siginfo,
	.packets = packets,
};
