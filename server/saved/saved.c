#include "server/saved/saved.h"

#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "server/saved/preview.h"
#include "server/saved/restore.h"
#include "server/travel/log.h"
#include "server/travel/memory_limit.h"

enum {
	COPIED_AT_ONCE = 64 << 10
};

static struct timeline *timeline_of(const struct saved *saved)
{
	return &saved->travel->recording.timeline;
}

static struct coder reader_at(struct saved *saved, uint64_t offset)
{
	return (struct coder){ .in = &saved->stream,
			       .at = offset,
			       .allowance = memory_limit_for_replay(),
			       .arch = saved->sandbox.root.arch };
}

static int refuse(struct error *error, const char *fault)
{
	return error_set(error, -EBADMSG, "the saved history cannot be read: %s", fault);
}

static int status_of(const struct coder *coder, struct error *error)
{
	return coder->fault ? refuse(error, coder->fault) : 0;
}

static int restore(struct snapshot_store *store, struct snapshot *snapshot)
{
	struct saved *saved = CONTAINER_OF(store, struct saved, store);
	struct restore_source source = { &saved->sandbox.root, &saved->stream, &saved->head,
					 &timeline_of(saved)->files };
	struct coder coder = reader_at(saved, snapshot->stored_at);
	struct saved_state state = { 0 };
	int status;

	replica_kill(&snapshot->replica);
	thread_states_free(&snapshot->threads);
	format_state(&coder, &saved->head, &state);
	status = coder.fault ? -EBADMSG
			     : restore_memory(&source, &state, coder.allowance, &snapshot->replica);
	if (status == 0 && !thread_states_copy(&snapshot->threads, &state.threads))
		status = -ENOMEM;
	snapshot->program_break = state.program_break;
	snapshot->is_prepared = true;
	if (status < 0)
		replica_kill(&snapshot->replica);
	saved_state_free(&state);
	return status;
}

static int open_images(struct saved *saved, struct error *error)
{
	size_t count = 0;

	array_for_each(file, &saved->head.files) {
		const struct saved_image *image = NULL;
		struct held_file held = { .fd = -1, .is_copied = true };

		if (file->is_image && count == saved->images.count)
			return refuse(error, "it needs more images than the recording lists");
		if (file->is_image) {
			image = &saved->images.items[count++];
			held.fd = file_open(O_RDONLY | O_NONBLOCK, "%s", image->path);
			if (held.fd < 0)
				return error_system(error, held.fd, "cannot open %s", image->path);
			fstat(held.fd, &held.status);
		}
		if (!held_files_add(&timeline_of(saved)->files, held, "") ||
		    !array_push(&saved->images_by_file, image))
			return error_no_memory(error);
	}
	return 0;
}

static int unpack_file(struct saved *saved, const struct saved_file *file, struct held_file *held,
		       struct error *error)
{
	uint8_t bytes[COPIED_AT_ONCE];
	int status = 0;

	if ((held->fd = memfd_create("mapped", MFD_CLOEXEC)) < 0 ||
	    lseek(held->fd, (off_t)file->extent.start, SEEK_SET) < 0)
		status = -errno;
	for (uint64_t at = 0; status == 0 && at < range_size(file->extent); at += sizeof(bytes)) {
		size_t size = MIN(range_size(file->extent) - at, sizeof(bytes));

		if (!stream_read(&saved->stream, file->stored_at + at, bytes, size))
			return refuse(error, "a file in it is missing or corrupt");
		status = file_write_all(held->fd, bytes, size);
	}
	held->status.st_size = (off_t)file->extent.end;
	return status < 0 ? error_system(error, status, "cannot unpack a mapped file") : 0;
}

static void connect_intervals(struct saved *saved)
{
	struct timeline *timeline = timeline_of(saved);
	struct interval *interval;

	DL_FOREACH(timeline->intervals, interval) {
		interval->snapshot.store = interval->snapshot.stored_at ? &saved->store : NULL;
		timeline->snapshot_count += interval->snapshot.store != NULL;
		array_for_each(event, &interval->events)
			if (event->remap)
				event->remap->fd =
					event->remap->file
						? held_file_at(&timeline->files, event->remap->file)
							  ->fd
						: -1;
	}
}

/* A replay maps no file, so its code is known by where the recording had its images. */
static void name_code(void *context, struct mapping *mapping)
{
	struct saved *saved = context;
	const struct placement *placement =
		placements_find(&timeline_of(saved)->placements, mapping->range.start,
				saved->travel->navigator.player.stage.code_clock);

	snprintf(mapping->name, sizeof(mapping->name), "%s",
		 placement ? saved_image_of(saved, placement->file)->path : "");
	if (placement)
		mapping->offset =
			placement->offset + (mapping->range.start - placement->range.start);
}

static int read_log(struct saved *saved, struct error *error)
{
	struct player *player = &saved->travel->navigator.player;
	struct coder coder = reader_at(saved, saved->head.log_at);
	struct timeline *timeline = timeline_of(saved);
	int status;

	format_log(&coder, &saved->head, timeline, &player->live_check);
	status = status_of(&coder, error);
	for (size_t i = 0; status == 0 && i < saved->head.files.count; i++)
		if (!saved->head.files.items[i].is_image)
			status = unpack_file(saved, &saved->head.files.items[i],
					     &timeline->files.all.items[i], error);
	if (status < 0)
		return status;
	timeline->size = memory_limit_for_replay() - coder.allowance;
	connect_intervals(saved);
	if (!travel_open_stage(saved->travel))
		return error_no_memory(error);
	player->stage.cache.blocks->origins.name_file = name_code;
	player->stage.cache.blocks->origins.context = saved;
	return 0;
}

int saved_read_log(struct saved *saved, struct error *error)
{
	if (!saved->has_read_log)
		saved->log_status = read_log(saved, &saved->error);
	saved->has_read_log = true;
	if (saved->log_status == 0 && !timeline_of(saved)->intervals)
		saved->log_status = error_set(&saved->error, -EILSEQ, "%s",
					      saved->travel->recording.last_notice.text);
	if (saved->log_status < 0)
		*error = saved->error;
	return saved->log_status;
}

/* It is spoiled, so the navigator drops it at the first move. */
static bool show_preview(struct saved *saved)
{
	struct navigator *navigator = &saved->travel->navigator;
	struct replay *replay = saved->head.preview_at ? calloc(1, sizeof(*replay)) : NULL;

	navigator_clear(navigator);
	navigator->player.failed = NULL;
	saved->travel->diverted = 0;
	saved->travel->has_seen_signal = true;
	if (!replay || !thread_states_copy(&replay->threads, &saved->preview.threads)) {
		replay_free(replay);
		return false;
	}
	replay->replica.arch = saved->sandbox.root.arch;
	replay->clock = navigator->clock = saved->head.opening.clock;
	replay->is_spoiled = true;
	navigator->current = replay;
	return true;
}

static int replay_to_opening(struct saved *saved, struct error *error)
{
	struct navigator *navigator = &saved->travel->navigator;
	int status = saved_read_log(saved, error);

	if (status == 0 && saved->head.opening.clock < timeline_start(timeline_of(saved)))
		return error_set(error, -EILSEQ, "%s", saved->travel->recording.last_notice.text);
	if (status == 0 &&
	    (status = navigator_seek(navigator, saved->head.opening.clock, true)
			      ?: navigator_go_to(navigator, saved->head.opening.clock)) < 0)
		*error = navigator->player.error;
	return status;
}

int saved_open(struct saved *saved, struct travel *travel, const char *path, struct error *error)
{
	int fd = file_open(O_RDONLY | O_NONBLOCK, "%s", path), status;
	struct recording *recording = &travel->recording;
	struct saved_head *head = &saved->head;
	struct error cause;
	struct coder coder;

	saved->travel = travel;
	saved->store.restore = restore;
	if (fd < 0)
		return error_system(error, fd, "cannot open %s", path);
	if (stream_open(&saved->stream, fd, memory_limit_for_replay(), &cause) < 0)
		return refuse(error, cause.text);
	coder = reader_at(saved, saved->stream.head);
	format_head(&coder, head, &recording->timeline);
	status = status_of(&coder, error) ?: open_images(saved, error)
		?: sandbox_open(&saved->sandbox, &travel->tracer->waiter, &recording->workspace, head->workspace, error);
	if (status < 0)
		return status;
	travel->pid = head->pid;
	travel->is_visiting = travel->is_in_past = travel->has_seen_signal = true;
	travel->navigator.last = head->last.clock;
	recording->is_quiet = true;
	recording->timeline.clock = head->clock;
	recording->timeline.limit = memory_limit_for_replay();
	if (!head->preview_at)
		return replay_to_opening(saved, error);
	coder = reader_at(saved, head->preview_at);
	format_state(&coder, head, &saved->preview);
	return status_of(&coder, error) ?: show_preview(saved) ? 0 : error_no_memory(error);
}

void saved_close(struct saved *saved)
{
	if (saved->travel)
		travel_stop(saved->travel);
	sandbox_close(&saved->sandbox);
	stream_close(&saved->stream);
	saved_head_free(&saved->head);
	saved_state_free(&saved->preview);
	array_for_each(image, &saved->images) {
		free(image->path);
		free(image->name);
	}
	array_free(&saved->images);
	array_free(&saved->images_by_file);
}

bool saved_wake(struct saved *saved)
{
	struct error error;
	int status;

	if (!saved_is_previewing(saved) || saved->cannot_wake)
		return !saved_is_previewing(saved);
	if ((status = replay_to_opening(saved, &error)) == 0)
		return true;
	if ((saved->cannot_wake = status != -EINTR))
		log_notice("only the stacks and a little more can be read: %s", error.text);
	show_preview(saved);
	return false;
}

size_t saved_read_preview(struct saved *saved, struct range range, void *data, bool *is_omitted)
{
	return preview_read(&saved->preview, &saved->stream, &timeline_of(saved)->files, range,
			    data, is_omitted);
}

struct outcome saved_outcome(const struct saved *saved, const struct saved_stop *stop)
{
	const struct replay *replay = travel_replay(saved->travel);
	pid_t tid = replay_thread(replay, stop->tid) || replay->threads.count == 0
			    ? stop->tid
			    : replay->threads.items[0].tid;

	return (struct outcome){ stop->signal.si_signo ? ARRIVED_AT_HIT : ARRIVED,
				 { HIT_SIGNAL, stop->clock, tid, .signal = stop->signal },
				 tid };
}

static bool fall_back(struct saved *saved, enum arrival arrival, struct outcome *outcome)
{
	if (!show_preview(saved))
		return false;
	*outcome = saved_outcome(saved, &saved->head.opening);
	outcome->arrival = arrival;
	return true;
}

/* The first replay can be long, so it is the one that Ctrl-C can give up. */
bool saved_move(struct saved *saved, const struct move *move, struct outcome *outcome)
{
	enum arrival edge = move->is_backwards ? ARRIVED_AT_BEGIN : ARRIVED_AT_END;
	struct travel *travel = saved->travel;
	struct navigator *navigator = &travel->navigator;
	uint64_t from = navigator->clock;
	struct error error;

	if (saved_read_log(saved, &error) < 0) {
		recording_say(&travel->recording, "%s", error.text);
		return fall_back(saved, edge, outcome);
	}
	if (saved_is_previewing(saved) && move->kind != MOVE_TO &&
	    navigator_seek(navigator, from, true) == -EINTR)
		return fall_back(saved, ARRIVED_INTERRUPTED, outcome);
	if (!travel_move(travel, move, outcome))
		return fall_back(saved, edge, outcome);
	if (outcome->arrival == ARRIVED_AT_END && from < navigator->last &&
	    saved->head.last.signal.si_signo)
		*outcome = saved_outcome(saved, &saved->head.last);
	return true;
}
