/* Packets that record a followed tree for time travel, and save the history of a process. */
#include <inttypes.h>

#include "protocol/codec.h"
#include "protocol/playback.h"
#include "server/history/origin.h"
#include "server/packets/dispatch.h"
#include "server/packets/past_target.h"
#include "server/saved/recordings.h"
#include "server/travel/memory_limit.h"

static bool scan_numbers(struct scanner *args, uint64_t *numbers, size_t count)
{
	for (size_t i = 0; i < count; i++)
		if (!scan_char(args, i == 0 ? ':' : ',') || !scan_hex(args, &numbers[i]))
			return false;
	return scan_end(args);
}

static int handle_record(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct process *root = process_find(&session->tracer, session->tree.root);
	struct travel_session *own;
	uint64_t numbers[3];
	int status;

	if (!scan_numbers(args, numbers, COUNT_OF(numbers)) || numbers[2] > HIGHEST_CPU_LEVEL)
		return -EINVAL;
	if (!root)
		return error_set(&session->error, -ESRCH, "no tree is followed");
	if ((status = travel_session_open(session)) < 0)
		return status;
	own = session->travel;
	travel_stop(own->travel);
	if (!own->recordings && !(own->recordings = recordings_create(&session->tree)))
		return error_no_memory(&session->error);
	return reply_ok_if(reply,
			   recordings_start(own->recordings, root,
					    (struct recording_settings){
						    numbers[0] ?: travel_history_size(session),
						    MAX(numbers[0], memory_limit_for_histories()),
						    numbers[1], (unsigned)numbers[2] },
					    &session->error));
}

static struct tree_recording *find_recording(struct session *session, pid_t pid)
{
	struct tree_recording *entry = session->travel && session->travel->recordings
					       ? recordings_find(session->travel->recordings, pid)
					       : NULL;

	if (!entry)
		error_set(&session->error, -ESRCH, "it was not recorded");
	return entry;
}

static int handle_mark(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct thread *thread = session_stopped_thread(session);
	struct tree_recording *entry = thread ? find_recording(session, thread->pid) : NULL;
	uint64_t signal;

	if (!scan_numbers(args, &signal, 1) || signal >= NSIG)
		return -EINVAL;
	if (!entry)
		return -ESRCH;
	return reply_ok_if(reply, save_mark(&entry->save, &entry->recording, thread, (int)signal));
}

static void describe(const struct tree_recording *entry, struct buffer *reply)
{
	const struct saved_head *head = &entry->save.head;

	buffer_printf(reply, "%x,%" PRIx64 ",%" PRIx64 ",%" PRIx64 ",",
		      (unsigned)entry->save.dump.stream.fd, head->first, head->opening.clock,
		      head->last.clock);
	hex_encode_string(reply, entry->recording.last_notice.text);
	for (size_t i = 0; i < head->files.count; i++) {
		const struct held_file *file = &entry->recording.timeline.files.all.items[i];

		if (!head->files.items[i].is_image)
			continue;
		buffer_printf(reply, ";%x,%" PRIx64 ",", (unsigned)file->fd,
			      code_file_id(&file->status));
		hex_encode_string(reply, file->path);
	}
}

static struct thread *choose_thread(struct process *process, pid_t tid)
{
	struct thread *thread, *chosen = NULL;

	DL_FOREACH(process ? process->threads : NULL, thread)
		if (thread_is_visible(thread) && thread_is_stopped(thread) &&
		    (!chosen || thread->tracee.tid == tid))
			chosen = thread;
	return chosen;
}

static int handle_save(struct session *session, struct scanner *args, struct buffer *reply)
{
	struct tree_recording *entry;
	uint64_t numbers[4];
	int status;

	if (!scan_numbers(args, numbers, COUNT_OF(numbers)) || numbers[2] >= NSIG)
		return -EINVAL;
	if (!(entry = find_recording(session, (pid_t)numbers[0])))
		return -ESRCH;
	entry->owner->has_failure = true;
	status = save_write(&entry->save, &entry->recording, entry->pid,
			    choose_thread(entry->recording.process, (pid_t)numbers[1]),
			    (int)numbers[2], numbers[3], &session->error);
	if (status == 0)
		describe(entry, reply);
	return status;
}

const struct packet saving_packets[] = {
	{ "QRecordTree", handle_record },
	{ "QMarkReplay", handle_mark },
	{ "qSaveReplay", handle_save },
	{ 0 },
};
