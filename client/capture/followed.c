#include "client/capture/followed.h"

#include <stdio.h>

#include "client/remote/file.h"

enum {
	LONGEST_CHEAP_LIST = 16 /* threads; one name takes several requests, and the list one */
};

struct followed_process *followed_create(struct image_fetcher *fetcher, pid_t pid)
{
	struct followed_process *process = malloc(sizeof(*process));

	if (!process)
		return NULL;
	*process = (struct followed_process){ pid, fetcher->target, fetcher->recording,
					      recording_add_process(fetcher->recording, pid),
					      .code.fetcher = fetcher };
	if (process->recorded)
		return process;
	free(process);
	return NULL;
}

void followed_free(struct followed_process *process)
{
	hash_drain(thread, process->threads)
		free(thread);
	array_free(&process->listed);
	mapped_code_free(&process->code);
	snapshot_draft_free(process->draft);
	free(process);
}

struct followed_thread *followed_find(const struct followed_process *process, pid_t tid)
{
	struct followed_thread *thread;

	HASH_FIND_INT(process->threads, &tid, thread);
	return thread;
}

struct followed_thread *followed_adopt(struct followed_process *process,
				       struct recorded_thread *recorded)
{
	pid_t tid = recorded->tid;
	struct followed_thread *thread = followed_find(process, tid);

	if (thread) {
		*thread = (struct followed_thread){ tid, recorded, .hh = thread->hh };
		return thread;
	}
	if (!(thread = malloc(sizeof(*thread))))
		return NULL;
	*thread = (struct followed_thread){ .tid = tid, .recorded = recorded };
	HASH_ADD_INT(process->threads, tid, thread);
	if (HASH_ADDED(thread))
		return thread;
	free(thread);
	return NULL;
}

struct followed_thread *followed_add(struct followed_process *process, pid_t tid)
{
	struct recorded_thread *recorded =
		recording_add_thread(process->recording, process->recorded, tid, "");

	if (!recorded)
		return NULL;
	recorded->loss = process->is_replayed ? LOSS_NONE : LOSS_UNFINISHED;
	return followed_adopt(process, recorded);
}

void followed_rename(struct followed_thread *thread, struct scanner name)
{
	char *copy = scan_end(&name) ? NULL : strndup(name.next, scanner_left(&name));

	if (copy) {
		free(thread->recorded->name);
		thread->recorded->name = copy;
	}
}

/* A thread that ended and then missed a listing has gone, and the kernel has reused its id. */
int followed_update(struct followed_process *process, struct error *error)
{
	int status = target_list_threads(process->target, &process->listed, error);

	if (status < 0)
		return status;
	process->listings++;
	array_for_each(listed, &process->listed) {
		struct followed_thread *thread = followed_find(process, listed->tid);

		if (!thread || (thread->is_ending && thread->listing + 1 < process->listings))
			thread = followed_add(process, listed->tid);
		if (!thread)
			return error_no_memory(error);
		if (!thread->is_ending)
			followed_rename(thread, scanner_of(listed->name));
		thread->listing = process->listings;
		thread->is_archived = listed->is_archived |= process->target->travels;
	}
	return 0;
}

/* Listing a pool of threads as each of them exits would take the square of their number. */
int followed_update_one(struct followed_process *process, pid_t tid, struct error *error)
{
	struct followed_thread *thread = followed_find(process, tid);
	struct buffer line = { 0 };
	char path[48];
	int status;

	if (!thread || thread->is_ending || process->listed.count <= LONGEST_CHEAP_LIST)
		return followed_update(process, error);
	snprintf(path, sizeof(path), "/proc/%d/task/%d/comm", tid, tid);
	status = remote_read_file(&process->target->remote, 0, path, &line, error);
	if (status == 0 && line.size > 0)
		followed_rename(thread, scanner_over(line.data, line.size - 1));
	buffer_free(&line);
	return status;
}
