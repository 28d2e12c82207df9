#include "server/packets/saved_target.h"

#include <inttypes.h>

#include "protocol/codec.h"
#include "server/packets/past_target.h"

static struct saved_session *saved_of(const struct session *session)
{
	return session->travel ? session->travel->saved : NULL;
}

void saved_session_close(struct session *session)
{
	struct saved_session *own = saved_of(session);

	if (!own)
		return;
	experiment_stop(&session->experiment, RUN_STOPPED, NULL);
	session->experiment.is_of_replay = false;
	playback_free(&own->playback);
	archive_drop(&session->archive, own->history.head.pid);
	saved_close(&own->history);
	free(own);
	session->travel->saved = NULL;
	session->client.target = &live_target;
}

int saved_session_read_log(struct session *session)
{
	struct saved_session *own = saved_of(session);

	return own && own->history.travel ? saved_read_log(&own->history, &session->error) : 0;
}

bool saved_session_wake(struct session *session)
{
	if (!saved_of(session))
		return true;
	past_allow_interrupt(session);
	return saved_wake(&saved_of(session)->history);
}

static ssize_t read_memory(struct session *session, addr_t address, void *data, size_t size)
{
	struct saved *history = &saved_of(session)->history;
	bool is_omitted;
	size_t done;

	if (saved_is_previewing(history)) {
		done = saved_read_preview(history, range_at(address, size), data, &is_omitted);
		if (done > 0 || !is_omitted || !saved_session_wake(session))
			return (ssize_t)done;
	}
	return past_target.read_memory(session, address, data, size);
}

static int write_memory(struct session *session, addr_t address, const void *data, size_t size)
{
	return saved_session_wake(session) ? past_target.write_memory(session, address, data, size)
					   : -EIO;
}

static int write_registers(struct session *session, unsigned first, const struct buffer *values)
{
	return saved_session_wake(session) ? past_target.write_registers(session, first, values)
					   : -EIO;
}

/* A view's reader gives all that there is, where a packet's may stop short. */
static ssize_t read_for_view(void *session, addr_t address, void *data, size_t size)
{
	size_t done = 0;

	for (ssize_t part; done < size; done += (size_t)part)
		if ((part = read_memory(session, address + done, (char *)data + done,
					size - done)) <= 0)
			break;
	return (ssize_t)done;
}

/* The loader's names may be relative, or those of links, and the client has no such files. */
static const char *name_library(void *session, addr_t address)
{
	const struct saved *history = &saved_of(session)->history;
	const struct travel *travel = history->travel;
	const struct placement *placement = placements_find_below(
		&travel->recording.timeline.placements, address, travel_when(travel));
	const char *name = placement ? saved_image_of(history, placement->file)->name : "";

	return *name ? name : NULL;
}

/* LLDB asks about mappings, which only a process has. */
static int view_thread(struct session *session, struct thread_id id, struct program_view *view,
		       addr_t *thread_pointer)
{
	int status;

	if (session->client.features.is_lldb)
		saved_session_wake(session);
	status = past_target.view_thread(session, id, view, thread_pointer);
	view->context = session;
	view->read = read_for_view;
	view->saved = &saved_of(session)->program;
	return status;
}

static const char *thread_name(struct session *session, pid_t tid)
{
	return saved_head_thread_name(&saved_of(session)->history.head, tid);
}

static int handle_trace_start(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct space *space = &saved_of(session)->space;

	if (!scan_end(args))
		return -EINVAL;
	session->experiment.is_of_replay = true;
	return reply_ok_if(reply, experiment_start(&session->experiment, space,
						   session_register_count(session, space->arch),
						   &session->error));
}

static const struct packet packets[] = {
	{ "QPlayback", playback_handle_start },
	{ "vPlayback", playback_handle_advance },
	{ "qReplayCode", playback_handle_code },
	{ "QTStart", handle_trace_start },
	{ 0 },
};

static int prepare(struct session *session)
{
	int status = travel_session_open(session);

	if (status < 0)
		return status;
	if (session->tracer.processes || session->client.is_non_stop)
		return error_set(&session->error, -EBUSY,
				 "a saved history needs a stub in all-stop mode with no program");
	if (saved_of(session) && saved_of(session)->history.travel)
		saved_session_close(session);
	travel_stop(session->travel->travel);
	if (!saved_of(session) &&
	    !(session->travel->saved = calloc(1, sizeof(struct saved_session))))
		return error_no_memory(&session->error);
	return 0;
}

static int handle_image(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct buffer path = { 0 }, name = { 0 };
	struct stat file;
	int status = scan_char(args, ':') && scan_hex_string(args, &path) && scan_char(args, ',') &&
				     scan_hex_string(args, &name) && scan_end(args)
			     ? prepare(session)
			     : -EINVAL;

	buffer_string(&name);
	if (status == 0 && stat(buffer_string(&path), &file) < 0)
		status = error_system(&session->error, -errno, "cannot open %s", path.data);
	if (status == 0 &&
	    (name.failed || !array_push(&saved_of(session)->history.images,
					(struct saved_image){ path.data, name.data })))
		status = -ENOMEM;
	if (status == 0) {
		buffer_printf(reply, "%" PRIx64, code_file_id(&file));
	} else {
		buffer_free(&path);
		buffer_free(&name);
	}
	return status;
}

static void become_target(struct session *session)
{
	struct saved_session *own = saved_of(session);
	const struct saved_head *head = &own->history.head;
	const struct saved_image *program = saved_image_of(&own->history, head->program);

	own->program =
		(struct saved_program){ &head->auxv, program ? program->name : "", name_library };
	own->space.arch = own->history.sandbox.root.arch;
	own->target = past_target;
	own->target.read_memory = read_memory;
	own->target.write_memory = write_memory;
	own->target.write_registers = write_registers;
	own->target.view_thread = view_thread;
	own->target.thread_name = thread_name;
	own->target.more_packets = packets;
	session->client.target = &own->target;
	session->travel->outcome = saved_outcome(&own->history, &head->opening);
	session->client.general = (struct thread_id){ head->pid, session->travel->outcome.tid };
}

static int handle_open(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct buffer path = { 0 };
	int status = scan_char(args, ':') && scan_hex_string(args, &path) && scan_end(args)
			     ? prepare(session)
			     : -EINVAL;

	if (status == 0) {
		past_allow_interrupt(session);
		status = saved_open(&saved_of(session)->history, session->travel->travel,
				    buffer_string(&path), &session->error);
	}
	buffer_free(&path);
	if (status < 0)
		saved_session_close(session);
	else
		become_target(session);
	return reply_ok_if(reply, status);
}

const struct packet saved_packets[] = {
	{ "QReplayImage", handle_image },
	{ "vReplay", handle_open },
	{ 0 },
};
