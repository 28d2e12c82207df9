#include "client/capture/replays.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "client/export/progress.h"

enum {
	LONGEST_SAVE = 30 * 60 * 1000 /* milliseconds; the stub compresses all the memory first */
};

int replays_start(struct target *target, const struct travel_options *options, struct error *error)
{
	struct error cause;
	int status = remote_order(&target->remote, &cause, "QRecordTree:%" PRIx64 ",%x,%x",
				  options->history_size, options->shuffles, options->cpu_level);

	return status < 0 ? error_set(error, status, "time travel cannot start: %s", cause.text)
			  : 0;
}

int replays_mark(struct target *target, pid_t tid, int signal, struct error *error)
{
	int status = target_select(target, tid, error)
			     ?: remote_order(&target->remote, error, "QMarkReplay:%x", signal);

	return target_refused(status) ? 0 : status;
}

struct descriptor_path {
	char text[40];
};

static bool scan_descriptor(struct scanner *text, struct descriptor_path *path)
{
	uint64_t fd;

	if (!scan_hex(text, &fd) || !scan_char(text, ','))
		return false;
	snprintf(path->text, sizeof(path->text), "/proc/self/fd/%" PRIu64, fd);
	return true;
}

static int fetch_image(struct followed_process *process, struct scanner text, struct error *error)
{
	struct image_fetcher *fetcher = process->code.fetcher;
	struct descriptor_path source;
	struct buffer path = { 0 };
	struct image **slot = NULL;
	bool is_new = false;
	uint64_t id;
	int status = 0;

	if (!scan_descriptor(&text, &source) || !scan_hex(&text, &id) || !scan_char(&text, ',') ||
	    !scan_hex_string(&text, &path))
		status = remote_bad_reply(&process->target->remote, "qSaveReplay", error);
	else if ((slot = image_fetcher_slot(fetcher, UINT64_MAX, id, &is_new)) && is_new)
		status = image_fetch(fetcher, buffer_string(&path), source.text, slot, error);
	if (status == 0 && slot && !*slot)
		status = error_set(error, -EREMOTEIO, "%s cannot be copied", buffer_string(&path));
	if (status == 0 && (!slot || !array_push(&process->recorded->replay.images, *slot)))
		status = error_no_memory(error);
	buffer_free(&path);
	return status;
}

static int write_copy(void *writer, const char *data, size_t size, struct error *error)
{
	progress_show("saving the history: %" PRIu64 " KiB",
		      ((struct folder_writer *)writer)->file->size >> 10);
	return folder_write(writer, data, size, error);
}

static int fetch_file(struct followed_process *process, const char *source, struct error *error)
{
	struct folder *folder = &process->recording->folder;
	struct folder_writer writer;
	int status =
		folder_begin(folder, &writer, error, "replays/%d-%u", process->pid,
			     process->code.fetcher->files++)
			?: target_stream_file(process->target, source, write_copy, &writer, error);

	progress_end();
	status = folder_end(folder, &writer, status, error);
	process->recorded->replay.file = writer.file;
	return status;
}

static int fetch(struct followed_process *process, struct scanner reply, struct error *error)
{
	struct saved_history *replay = &process->recorded->replay;
	struct scanner head = scan_field(&reply, ';');
	struct descriptor_path source;
	struct buffer notice = { 0 };
	int status = 0;

	if (!scan_descriptor(&head, &source) || !scan_hex(&head, &replay->first) ||
	    !scan_char(&head, ',') || !scan_hex(&head, &replay->opening) ||
	    !scan_char(&head, ',') || !scan_hex(&head, &replay->last) || !scan_char(&head, ',') ||
	    !scan_hex_string(&head, &notice))
		status = remote_bad_reply(&process->target->remote, "qSaveReplay", error);
	if (notice.size > 0)
		replay->notice = strdup(buffer_string(&notice));
	buffer_free(&notice);
	while (status == 0 && !scan_end(&reply))
		status = fetch_image(process, scan_field(&reply, ';'), error);
	return status ?: fetch_file(process, source.text, error);
}

int replays_save(struct followed_process *process, bool uses_mark, struct error *error)
{
	const struct ending *ending = &process->recorded->ending;
	struct remote *remote = &process->target->remote;
	struct buffer reply = { 0 };
	int timeout = remote->timeout, status;

	remote->timeout = MAX(timeout, LONGEST_SAVE);
	status = remote_ask(remote, error, "qSaveReplay:%x,%x,%x,%x", (unsigned)process->pid,
			    (unsigned)ending->tid,
			    ending->kind == ENDING_SIGNAL ? ending->value : 0, uses_mark);
	remote->timeout = timeout;
	buffer_add(&reply, remote->reply.data, remote->reply.size);
	status = status ?: fetch(process, scanner_of_buffer(&reply), error);
	buffer_free(&reply);
	if (!target_refused(status))
		return status;
	if (process->recorded->failure != FAILURE_NONE || !process->recorded->parent)
		log_notice("warning: process %d has no history to replay: %s", process->pid,
			   error->text);
	process->recorded->replay.images.count = 0;
	return 0;
}
