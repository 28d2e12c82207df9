/* Packets and monitor commands that start time travel and go back. */
#include "server/packets/travel.h"

#include <inttypes.h>

#include "base/log.h"
#include "protocol/codec.h"
#include "server/packets/dispatch.h"
#include "server/packets/past_target.h"
#include "server/packets/saved_target.h"
#include "server/packets/stop_reply.h"
#include "server/process/event_queue.h"
#include "server/saved/recordings.h"
#include "server/travel/client_memory.h"
#include "server/travel/log.h"
#include "server/travel/memory_limit.h"
#include "server/travel/recorder.h"

#define NOT_IN_NON_STOP "it does not work in non-stop mode"

const char travel_features[] = ";ReverseContinue+;ReverseStep+";

static struct travel *travel_of(const struct session *session)
{
	return session->travel && session->travel->travel->pid ? session->travel->travel : NULL;
}

int travel_check_non_stop(struct session *session)
{
	if (!travel_of(session) && !session->options->time_travel)
		return 0;
	log_notice("time travel is on, and " NOT_IN_NON_STOP);
	return error_set(&session->error, -ENOTSUP, "time travel is on, and " NOT_IN_NON_STOP);
}

void travel_note_registers(struct thread *thread)
{
	struct travel_thread *member = member_of(thread);

	if (member)
		member->is_edited = true;
}

static void come_back(struct session *session)
{
	if (session->client.target == &past_target)
		session->client.target = &live_target;
	session->travel->has_stop = false;
}

void travel_forget_process(struct session *session, pid_t pid)
{
	if (!session->travel || (travel_of(session) && travel_of(session)->pid != pid))
		return;
	saved_session_close(session);
	travel_stop(session->travel->travel);
	session->travel->signalled = 0;
	come_back(session);
}

static void forget_client(struct session *session)
{
	saved_session_close(session);
	travel_end_visit(session->travel->travel);
	session->travel->signalled = 0;
	come_back(session);
}

static void end_session(struct session *session)
{
	travel_free(session->travel->travel);
	recordings_free(session->travel->recordings);
	free(session->travel);
	session->travel = NULL;
}

static bool holds_signal(const struct thread *thread)
{
	return thread && thread->reported.kind == EVENT_SIGNAL && !thread->reported.is_requested;
}

/* A client forgets the signal of its last stop when it goes back, so it is told again later. */
static bool begin_visit(struct session *session)
{
	struct travel *travel = travel_of(session);
	struct thread *thread = thread_find(&session->tracer, session->client.unacknowledged.tid);

	if (!travel || !travel_begin_visit(travel))
		return false;
	if (holds_signal(thread) && thread->pid == travel->pid)
		session->travel->signalled = thread->tracee.tid;
	return true;
}

static void restate_signal(struct session *session, struct thread *thread)
{
	struct travel_session *own = session->travel;

	own->outcome = (struct outcome){ ARRIVED_AT_HIT,
					 { HIT_SIGNAL, .signal.si_signo = thread->reported.value },
					 thread->tracee.tid };
	own->signalled = 0;
	own->has_stop = true;
}

bool travel_before_resume(struct session *session, const resume_action_list *actions)
{
	struct travel_session *own = session->travel;
	struct thread *thread = own ? thread_find(&session->tracer, own->signalled) : NULL;

	if (!own)
		return false;
	array_for_each(action, actions) {
		if (!holds_signal(thread) || !thread_id_matches(action->id, thread))
			continue;
		if (action->signal || action->kind == RESUME_STOP ||
		    thread_pc(thread) != thread->reported.pc)
			break;
		restate_signal(session, thread);
		return true;
	}
	own->signalled = 0;
	travel_end_visit(own->travel);
	recorder_note_client_stop(&own->travel->recording);
	return false;
}

/* The client is back in the present, at the stop that it left. */
static void describe_present(struct session *session)
{
	struct travel_session *own = session->travel;
	struct outcome *outcome = &own->outcome;
	struct thread *signalled = thread_find(&session->tracer, own->signalled);
	struct thread *thread = thread_find(&session->tracer, session->client.unacknowledged.tid);
	const struct breakpoint *breakpoint;

	if (outcome->arrival == ARRIVED_AT_END && holds_signal(signalled)) {
		restate_signal(session, signalled);
		return;
	}
	if (outcome->arrival != ARRIVED_AT_END || !thread || thread->pid != own->travel->pid)
		thread = thread_find(&session->tracer, outcome->tid);
	if (!thread || !thread_is_visible(thread))
		thread =
			thread_id_find(&session->tracer, (struct thread_id){ own->travel->pid, 0 });
	if (!thread)
		return;
	outcome->tid = thread->tracee.tid;
	breakpoint = breakpoint_find(thread_space(thread), thread_pc(thread));
	/* Only a temporary breakpoint, as for `finish`, gains by being reported in place of the
	 * end. */
	if (outcome->arrival == ARRIVED_AT_END && breakpoint && breakpoint->for_client &&
	    breakpoint->actions.conditions.count == 0 && breakpoint->actions.commands.count == 0)
		*outcome = (struct outcome){ ARRIVED_AT_HIT,
					     { .kind = HIT_BREAKPOINT },
					     outcome->tid };
}

static void send_text(struct session *session, struct buffer *text)
{
	struct buffer packet = { 0 };

	dispatch_send_output(session, text, &packet);
	buffer_free(&packet);
	buffer_clear(text);
}

/* A client forgets a process that has exited, so the exit waits for one more resume. */
static bool hold_exit(struct session *session)
{
	struct travel_session *own = session->travel;
	struct travel *travel = travel_of(session);
	struct thread *thread = travel ? event_next(&session->tracer) : NULL;
	struct hold *hold = &session->client.all_stop;

	if (!thread || thread->pid != travel->pid || thread->event.kind < EVENT_PROCESS_EXITED)
		return false;
	if (!own->has_held_exit && !hold_acquire(hold, &session->tracer, HOLD_ALL, 0))
		return true;
	if (!own->has_held_exit && begin_visit(session)) {
		stop_reply_halt_all(&session->tracer);
		past_move(session, &(struct move){ .kind = MOVE_TO, .clock = UINT64_MAX });
	}
	hold_release(hold, &session->tracer);
	own->has_held_exit = true;
	if (!own->has_stop) {
		travel_stop(travel);
		return false;
	}
	own->outcome.arrival = ARRIVED_AT_END;
	buffer_printf(&travel->recording.notices,
		      "The program has %s %d. Its past is still here; continue to let go of it.\n",
		      thread->event.kind == EVENT_PROCESS_EXITED ? "exited with status"
								 : "been killed by signal",
		      thread->event.value);
	return true;
}

static bool send_due(struct session *session)
{
	struct travel_session *own = session->travel;
	bool is_holding;

	if (own->has_been_interrupted)
		while (link_has_input(&session->link) &&
		       link_next(&session->link) == LINK_INTERRUPT)
			continue;
	own->has_been_interrupted = false;
	is_holding = !own->has_stop && hold_exit(session);
	send_text(session, &own->travel->recording.notices);
	if (!own->has_stop && !own->saved)
		return is_holding;
	if (own->has_stop && !own->travel->is_in_past)
		describe_present(session);
	if (own->has_stop)
		past_write_stop(session, &session->reply);
	else /* none of a saved history is left to show */
		buffer_printf(&session->reply, "X%02x", SIGKILL);
	link_send(&session->link, '$', &session->reply);
	own->has_stop = session->client.awaits_stop = session->client.has_resumed = false;
	session->client.wants_interrupt = false;
	return true;
}

static void before_access(struct session *session, addr_t address)
{
	client_memory_provide(session->travel->travel, address);
}

uint64_t travel_history_size(const struct session *session)
{
	return session->options->history_size ?: memory_limit_for_history();
}

int travel_session_open(struct session *session)
{
	static const struct travel_calls calls = { send_due, before_access, forget_client,
						   end_session };

	session->travel_calls = &calls;
	if (!session->travel && (session->travel = calloc(1, sizeof(*session->travel))) &&
	    !(session->travel->travel = travel_create(&session->tracer))) {
		free(session->travel);
		session->travel = NULL;
	}
	return session->travel ? 0 : error_no_memory(&session->error);
}

static int start(struct session *session, struct process *process, bool shuffles)
{
	struct error error;
	int status = travel_session_open(session);

	if (status < 0)
		return status;
	if (session->client.is_non_stop)
		status = error_set(&error, -ENOTSUP, NOT_IN_NON_STOP);
	else
		status = travel_start(session->travel->travel, process,
				      travel_history_size(session), shuffles, &error);
	if (status < 0)
		return error_set(&session->error, status, "no time travel for process %d: %s",
				 process->pid, error.text);
	session->travel->has_held_exit = false;
	session->travel->was_attached = process->was_attached;
	return 0;
}

int travel_on_new_process(struct session *session, struct process *process)
{
	const struct options *options = session->options;

	saved_session_close(session);
	if (!options->time_travel || (travel_of(session) && travel_of(session)->recording.process))
		return 0;
	return start(session, process, options->shuffles_turns);
}

/* Clients take an error in reply to a resume badly, so this is a stop at the history's start. */
static int stay(struct session *session, struct buffer *reply)
{
	struct thread *thread = session_stopped_thread(session);
	struct travel *travel = travel_of(session);
	struct buffer text = { 0 };

	if (!thread)
		return -ESRCH;
	if (travel)
		send_text(session, &travel->recording.notices);
	if (!travel || travel->pid != thread->pid || !travel->recording.process)
		buffer_add_string(&text, "Time travel is off for this process. Start the stub with "
					 "--time-travel, or use `monitor time-travel on`.\n");
	send_text(session, &text);
	buffer_free(&text);
	buffer_add_string(reply, "T05replaylog:begin;thread:");
	thread_id_write(reply, thread_id_of(thread), session->client.features.multiprocess);
	buffer_add_char(reply, ';');
	return 0;
}

/* Unless Hc names one thread, the Hg thread is the one that steps. */
static int go_back(struct session *session, enum move_kind kind, struct buffer *reply)
{
	struct client *client = &session->client;
	struct move move = { kind, .is_backwards = true, .is_alone = client->resumed.tid > 0 };
	struct thread_id id = move.is_alone ? client->resumed : client->general;

	if (client->is_non_stop)
		return error_set(&session->error, -ENOTSUP, "time travel: " NOT_IN_NON_STOP);
	if (client->awaits_stop)
		return error_set(&session->error, -EBUSY, "the program is already running");
	if (client->target->find_thread(session, &id) < 0)
		return error_set(&session->error, -ESRCH, "no such thread");
	if (!travel_of(session) || id.pid != travel_of(session)->pid || !begin_visit(session))
		return stay(session, reply);
	move.tid = id.tid;
	past_move(session, &move);
	client->awaits_stop = true;
	return REPLY_NONE;
}

static int handle_continue(struct session *session, struct scanner *args, struct buffer *reply)
{
	return scan_end(args) ? go_back(session, MOVE_CONTINUE, reply) : -EINVAL;
}

static int handle_step(struct session *session, struct scanner *args, struct buffer *reply)
{
	return scan_end(args) ? go_back(session, MOVE_STEP, reply) : -EINVAL;
}

/* Otherwise LLDB would call mmap, in a copy that the next move throws away. */
static int handle_allocate(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct travel *travel = travel_of(session);
	addr_t address;
	uint64_t size;

	if (!travel || session->client.general.pid != travel->pid)
		return 0;
	if (!scan_hex(args, &size) || !scan_char(args, ','))
		return -EINVAL;
	if (saved_session_wake(session) && (address = client_memory_allocate(travel, size)))
		buffer_printf(reply, "%" PRIx64, address);
	return 0;
}

const struct packet travel_packets[] = {
	{ "_M*", handle_allocate },
	{ "bc", handle_continue },
	{ "bs", handle_step },
	{ 0 },
};

static void describe(const struct travel *travel, struct buffer *out)
{
	const struct recording *recording = &travel->recording;
	const struct timeline *timeline = &recording->timeline;

	buffer_printf(out, "Time travel is %s for process %d%s.\n",
		      recording->process ? "on" : "over", travel->pid,
		      recording->shuffles ? ", with shuffled turns" : "");
	buffer_printf(out,
		      "History: moments %" PRIu64 " to %" PRIu64 ", in %" PRIu64 " of %" PRIu64
		      " KiB.\n",
		      timeline_start(timeline), timeline->clock, timeline->size >> 10,
		      timeline->limit >> 10);
	buffer_printf(out,
		      "Snapshots: %zu kept of %" PRIu64 " taken; %" PRIu64
		      " forced by unknown system calls.\n",
		      timeline->snapshot_count, recording->counts.snapshots,
		      recording->counts.forced_by_calls);
	buffer_printf(out, "Changes of thread: %" PRIu64 ". Failed replays: %" PRIu64 ".\n",
		      recording->counts.turns, recording->counts.failed_replays);
	if (recording->last_notice.text[0])
		buffer_printf(out, "Last notice: %s.\n", recording->last_notice.text);
}

static void describe_saved(const struct saved_head *head, struct buffer *out)
{
	buffer_printf(out,
		      "This is a saved history of process %d: moments %" PRIu64 " to %" PRIu64
		      ". It opens at %" PRIu64 ".\n",
		      head->pid, head->first, head->last.clock, head->opening.clock);
}

static int refuse(struct buffer *out, const char *reason)
{
	buffer_printf(out, "Refused: %s.\n", reason);
	return -EPERM;
}

int travel_command(struct session *session, const char *argument, struct buffer *out)
{
	struct travel *travel = travel_of(session);
	bool shuffles = strcmp(argument, "shuffle") == 0;
	struct process *process;

	if (strcmp(argument, "status") == 0 && travel) {
		if (session->travel->saved)
			describe_saved(&session->travel->saved->history.head, out);
		else
			describe(travel, out);
		return 0;
	}
	if (!session_hold_all(session))
		return REPLY_DEFERRED;
	if (travel && travel->is_in_past)
		return refuse(out, "go forward to the present first");
	if (strcmp(argument, "off") == 0 || strcmp(argument, "status") == 0) {
		if (travel)
			travel_forget_process(session, travel->pid);
		buffer_add_string(out, "Time travel is off.\n");
		return 0;
	}
	if (!shuffles && strcmp(argument, "on") != 0)
		return -EINVAL;
	if (!(process = session_process(session)) || start(session, process, shuffles) < 0)
		return refuse(out, session->error.text);
	buffer_add_string(out, "Time travel is on.\n");
	return 0;
}

int travel_command_when(struct session *session, const char *argument, struct buffer *out)
{
	if (*argument)
		return -EINVAL;
	if (!travel_of(session))
		return refuse(out, "time travel is off");
	buffer_printf(out, "%" PRIu64 "\n", travel_when(travel_of(session)));
	return 0;
}

int travel_command_goto(struct session *session, const char *argument, struct buffer *out)
{
	struct scanner text = scanner_of(argument);
	struct travel *travel = travel_of(session);
	struct move move = { .kind = MOVE_TO, .tid = session->client.general.tid };

	if (!scan_decimal(&text, &move.clock) || !scan_end(&text))
		return -EINVAL;
	if (!travel || session->client.awaits_stop)
		return refuse(out, travel ? "the program is running" : "time travel is off");
	if (saved_session_read_log(session) < 0)
		return refuse(out, session->error.text);
	if (move.clock < timeline_start(&travel->recording.timeline) ||
	    move.clock > travel->recording.timeline.clock) {
		buffer_printf(out, "Refused: the history has moments %" PRIu64 " to %" PRIu64 ".\n",
			      timeline_start(&travel->recording.timeline),
			      travel->recording.timeline.clock);
		return -ERANGE;
	}
	if (begin_visit(session))
		past_move(session, &move);
	session->travel->has_stop = false;
	buffer_add(out, travel->recording.notices.data, travel->recording.notices.size);
	buffer_clear(&travel->recording.notices);
	if (session->client.target->find_thread(session,
						&(struct thread_id){ travel->pid, move.tid }) < 0)
		session->client.general =
			(struct thread_id){ travel->pid, session->travel->outcome.tid };
	buffer_printf(out,
		      "At moment %" PRIu64 ". In GDB, go on with `maintenance flush "
		      "register-cache` and `maintenance flush dcache`.\n",
		      travel_when(travel));
	return 0;
}
