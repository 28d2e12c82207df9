#include "server/saved/save.h"

#include <elf.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "server/objects/auxv.h"
#include "server/objects/task.h"
#include "server/saved/choice.h"
#include "server/saved/preview.h"
#include "server/travel/capture.h"
#include "server/travel/log.h"
#include "server/travel/recorder.h"

enum {
	COPIED_AT_ONCE = 64 << 10,
	MOST_OLD_NAMES = 4096, /* at that, the older half goes */
};

static struct saved_stop stop_at(uint64_t clock, struct thread *thread, int signal)
{
	struct saved_stop stop = { clock, thread->tracee.tid, { 0 } };

	if (signal && (tracee_get_siginfo(&thread->tracee, &stop.signal) < 0 ||
		       stop.signal.si_signo != signal))
		stop.signal = (siginfo_t){ .si_signo = signal };
	return stop;
}

void save_free(struct save *save)
{
	dump_free(&save->dump);
	saved_head_free(&save->head);
	saved_state_free(&save->preview);
	array_free(&save->names);
	*save = (struct save){ 0 };
}

static bool add_name(thread_name_list *names, pid_t tid)
{
	struct thread_name name = { tid, "" };

	snprintf(name.text, sizeof(name.text), "%.15s", task_name(tid).text);
	return array_push(names, name);
}

void save_note_name(struct save *save, pid_t tid)
{
	thread_name_list *names = &save->names;

	if (names->count == MOST_OLD_NAMES) {
		names->count /= 2;
		memcpy(names->items, names->items + names->count,
		       names->count * sizeof(*names->items));
	}
	add_name(names, tid);
}

/* No part is at offset zero, which stands for none. */
static int begin(struct save *save)
{
	thread_name_list names = save->names;

	save->names = (thread_name_list){ 0 };
	save_free(save);
	save->names = names;
	stream_create(&save->dump.stream);
	stream_put(&save->dump.stream, &(uint64_t){ 0 }, sizeof(uint64_t));
	return save->dump.stream.status;
}

int save_mark(struct save *save, struct recording *recording, struct thread *thread, int signal)
{
	int status = begin(save);

	if (status < 0 || !recording->space || !member_of(thread) ||
	    !recorder_catch_up(recording) || recording->needs_snapshot)
		return status;
	save->head.opening = stop_at(recording->timeline.clock, thread, signal);
	status = preview_take(recording, thread, &save->dump, &save->preview);
	save->has_preview = status == 0;
	return status;
}

static struct saved_file *saved_file_at(struct save *save, unsigned number)
{
	return &save->head.files.items[number - 1];
}

/* The vDSO is an image too, for the sake of its symbols. */
static void hold_vdso(struct timeline *timeline)
{
	struct range range = timeline->mode.vdso;
	struct blob *blob = blob_read(&timeline->intervals->snapshot.replica.memory, range);
	struct held_file file = { .fd = memfd_create("vdso", MFD_CLOEXEC), .is_image = true };
	placement_list *placements = &timeline->placements;
	unsigned number = 0;

	if (blob && blob->size > 0 && file_write_all(file.fd, blob->bytes, blob->size) == 0 &&
	    fstat(file.fd, &file.status) == 0)
		number = held_files_add(&timeline->files, file, "[vdso]");
	else if (file.fd >= 0)
		close(file.fd);
	if (number && array_reserve(placements, 1)) {
		memmove(placements->items + 1, placements->items,
			placements->count++ * sizeof(struct placement));
		placements->items[0] = (struct placement){ 0, range, number, 0 };
	}
	blob_release(blob);
}

/* A copied file that has been rewritten since would give the wrong symbols. */
static bool list_files(struct save *save, struct timeline *timeline)
{
	hold_vdso(timeline);
	array_for_each(held, &timeline->files.all)
		if (!array_push(&save->head.files,
				(struct saved_file){ .is_image = held->is_image &&
								 !held_file_has_changed(held) }))
			return false;
	array_for_each(placement, &timeline->placements)
		if (placement->file && !saved_file_at(save, placement->file)->is_image)
			placement->file = 0;
	return true;
}

static void use_file(struct save *save, unsigned number, struct range offsets)
{
	struct saved_file *file = saved_file_at(save, number);

	if (!file->is_image)
		file->extent =
			range_size(file->extent) ? range_hull(file->extent, offsets) : offsets;
}

static bool is_usable(struct save *save, const struct timeline *timeline, unsigned number)
{
	return saved_file_at(save, number)->is_image ||
	       !held_file_at(&timeline->files, number)->is_copied;
}

static struct coder coder_of(struct save *save, const struct timeline *timeline)
{
	return (struct coder){ .out = &save->dump.stream,
			       .arch = timeline->intervals->snapshot.replica.arch };
}

static int status_of(const struct coder *coder, struct error *error)
{
	return coder->fault ? error_set(error, -EBADMSG, "%s", coder->fault) : coder->out->status;
}

static int write_state(struct save *save, struct timeline *timeline, struct saved_state *state,
		       uint64_t *stored_at, struct error *error)
{
	struct coder coder = coder_of(save, timeline);

	array_for_each(placement, &state->files)
		use_file(save, placement->file,
			 range_at(placement->offset, range_size(placement->range)));
	*stored_at = save->dump.stream.size;
	format_state(&coder, &save->head, state);
	return status_of(&coder, error);
}

static struct range area_of(const struct recording *recording)
{
	struct range half = workspace_half(&recording->workspace, true);

	return range_at(half.end - PAGE_BYTES, PAGE_BYTES);
}

static int write_snapshot(struct save *save, struct recording *recording, struct interval *interval,
			  struct error *error)
{
	struct timeline *timeline = &recording->timeline;
	struct snapshot *snapshot = &interval->snapshot;
	struct dump_source source = { snapshot->replica.pid,
				      memory_source_of_replica(&snapshot->replica),
				      &timeline->files, .unwanted = save->head.workspace };
	struct saved_state state = { 0 };
	int status = snapshot_prepare(snapshot, area_of(recording));

	state.program_break = snapshot->program_break;
	if (!thread_states_copy(&state.threads, &snapshot->threads))
		status = -ENOMEM;
	array_for_each(placement, &snapshot->files)
		if (is_usable(save, timeline, placement->file) &&
		    !array_push(&state.files, *placement))
			status = -ENOMEM;
	if (status == 0 && interval != timeline->intervals && !interval->is_forced)
		snapshot->check.digest = memory_check_digest(&snapshot->check, source.memory);
	status = status ?: dump_memory(&save->dump, &source, &state);
	/* The memory of a process that is killed meanwhile reads as empty. */
	if (!replica_is_alive(&snapshot->replica))
		status = -ESRCH;
	status = status ?: write_state(save, timeline, &state, &snapshot->stored_at, error);
	array_for_each(mapping, &state.mappings)
		if (mapping->is_stack)
			save->head.stack_floor =
				MIN(save->head.stack_floor ?: UINT64_MAX, mapping->range.start);
	saved_state_free(&state);
	return status;
}

static bool equals_file(const struct blob *blob, int fd, uint64_t offset)
{
	struct blob *read = blob_create(NULL, blob->size);
	bool is_equal = read && pread(fd, read->bytes, read->size, (off_t)offset) >= 0 &&
			memcmp(read->bytes, blob->bytes, blob->size) == 0;

	blob_release(read);
	return is_equal;
}

/* A small library was copied into the event that mapped it, which its image can stand in for. */
static void refer_to_file(struct save *save, struct timeline *timeline, struct travel_event *event)
{
	struct remap *remap = event->remap;
	const struct held_file *file = held_file_at(&timeline->files, remap->file);
	const uint64_t *arguments = remap->call.arguments;

	if (!file->is_copied) {
		use_file(save, remap->file,
			 range_at(arguments[5], roundup(arguments[1], PAGE_BYTES)));
	} else if (saved_file_at(save, remap->file)->is_image && event->patches.count == 1 &&
		   equals_file(event->patches.items[0].blob, file->fd, arguments[5])) {
		blob_release(event->patches.items[0].blob);
		event->patches.count = 0;
	} else {
		remap->file = 0;
	}
}

static int embed_file(struct save *save, struct saved_file *file, const struct held_file *held)
{
	uint8_t bytes[COPIED_AT_ONCE];

	file->extent.end = MIN(file->extent.end, (uint64_t)held->status.st_size);
	file->extent.start = MIN(file->extent.start, file->extent.end);
	file->stored_at = save->dump.stream.size;
	for (uint64_t at = file->extent.start; at < file->extent.end; at += sizeof(bytes)) {
		size_t size = MIN(file->extent.end - at, sizeof(bytes));

		if (pread(held->fd, bytes, size, (off_t)at) != (ssize_t)size)
			return -EIO;
		stream_put(&save->dump.stream, bytes, size);
	}
	return 0;
}

static void note_stack_floor(struct saved_head *head, pid_t tid)
{
	struct mapping mapping;

	if (head->stack_floor && mapping_find(tid, head->stack_floor, &mapping) == 0)
		head->stack_floor = mapping.range.start;
}

static int describe_process(struct save *save, struct recording *recording, struct thread *live)
{
	struct timeline *timeline = &recording->timeline;
	struct saved_head *head = &save->head;
	pid_t witness = timeline->intervals->snapshot.replica.pid;
	const struct placement *program;
	struct travel_thread *member;
	int status = auxv_read(witness, &head->auxv);

	program = placements_find(&timeline->placements,
				  auxv_find(&head->auxv, sizeof(addr_t), AT_ENTRY), head->first);
	head->program = program ? program->file : 0;
	if (live)
		note_stack_floor(head, live->tracee.tid);
	array_for_each(name, &save->names)
		status = array_push(&head->names, *name) ? status : -ENOMEM;
	DL_FOREACH(recording->members, member)
		status = add_name(&head->names, member->thread->tracee.tid) ? status : -ENOMEM;
	return status;
}

static int write_log(struct save *save, struct recording *recording, struct thread *live,
		     struct error *error)
{
	struct timeline *timeline = &recording->timeline;
	struct coder coder = coder_of(save, timeline);
	struct memory_check check = { 0 };
	struct interval *interval;

	DL_FOREACH(timeline->intervals, interval)
		array_for_each(event, &interval->events)
			if (event->remap && event->remap->file)
				refer_to_file(save, timeline, event);
	if (live && capture_check(recording, &check))
		check.digest =
			memory_check_digest(&check, memory_source_of_space(recording->space));
	save->head.log_at = save->dump.stream.size;
	format_log(&coder, &save->head, timeline, &check);
	memory_check_free(&check);
	return status_of(&coder, error);
}

/* The preview and the head come last, so that opening the file unpacks little. */
static int write_parts(struct save *save, struct recording *recording, struct thread *live,
		       struct error *error)
{
	struct timeline *timeline = &recording->timeline;
	struct coder coder = coder_of(save, timeline);
	struct interval *interval;
	uint64_t head_at;
	int status = list_files(save, timeline) ? 0 : -ENOMEM;

	DL_FOREACH(timeline->intervals, interval)
		if (status == 0 && interval->snapshot.replica.pid)
			status = write_snapshot(save, recording, interval, error);
	status = status ?: write_log(save, recording, live, error);
	array_for_each(placement, &save->preview.files)
		save->has_preview &= status == 0 && is_usable(save, timeline, placement->file);
	if (save->has_preview)
		status = write_state(save, timeline, &save->preview, &save->head.preview_at, error);
	for (size_t i = 0; status == 0 && i < save->head.files.count; i++)
		status =
			embed_file(save, &save->head.files.items[i], &timeline->files.all.items[i]);
	if ((status = status ?: describe_process(save, recording, live)) < 0)
		return status;
	head_at = save->dump.stream.size;
	format_head(&coder, &save->head, timeline);
	return status_of(&coder, error) ?: stream_finish(&save->dump.stream, head_at);
}

static int refuse(const struct recording *recording, struct error *error)
{
	return error_set(error, -ENODATA, "%s",
			 recording->last_notice.text[0] ? recording->last_notice.text
							: "it ran nothing that was recorded");
}

/* Returns the program's thread if its present state is the end of the history, or else NULL. */
static struct thread *find_end(struct recording *recording, struct thread *thread, int signal,
			       struct saved_stop *last)
{
	const struct timeline *timeline = &recording->timeline;

	if (thread && recording->space && member_of(thread) && !recording->needs_snapshot) {
		*last = stop_at(timeline->clock, thread, signal);
		return thread;
	}
	/* What an unknown call did is in no snapshot. */
	*last = (struct saved_stop){ timeline->clock - recording->needs_snapshot, timeline->runner,
				     .signal.si_signo = signal };
	return NULL;
}

int save_write(struct save *save, struct recording *recording, pid_t pid, struct thread *thread,
	       int signal, bool uses_mark, struct error *error)
{
	struct timeline *timeline = &recording->timeline;
	struct saved_head *head = &save->head;
	struct saved_stop last;
	int status = 0;

	error->text[0] = '\0';
	if (held_files_have_changed(&timeline->files))
		recording_start_afresh(recording, "a file that the program had mapped has changed");
	if (!recorder_catch_up(recording))
		return refuse(recording, error);
	thread = find_end(recording, thread, signal, &last);
	uses_mark &= save->has_preview;
	choose_snapshots(timeline, uses_mark ? head->opening.clock : last.clock);
	if (!timeline->intervals)
		return error_set(error, -ESRCH,
				 "its snapshots were killed, as when memory runs out");
	if (!uses_mark || head->opening.clock < timeline_start(timeline)) {
		status = thread ? save_mark(save, recording, thread, signal) : begin(save);
		head->opening = last;
	}
	head->pid = pid;
	head->first = timeline_start(timeline);
	head->last = last;
	head->clock = timeline->clock;
	head->workspace = recording->workspace.arena.cache;
	status = status ?: write_parts(save, recording, thread, error);
	return status < 0 && !error->text[0] ? error_set(error, status, "%s", strerror(-status))
					     : status;
}
