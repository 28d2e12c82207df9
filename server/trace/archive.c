#include "server/trace/archive.h"

#include <stdio.h>

#include "base/file.h"

enum {
	LEAST_COST = 96 << 10 /* even a short history takes several files in a recording */
};

struct process_histories *archive_find_process(const struct archive *archive, pid_t pid)
{
	struct process_histories *process;

	HASH_FIND_INT(archive->processes, &pid, process);
	return process;
}

struct history *archive_find(const struct archive *archive, uint64_t id)
{
	struct history *history;

	HASH_FIND(hh, archive->histories, &id, sizeof(id), history);
	return history;
}

static struct process_histories *find_or_add_process(struct archive *archive, pid_t pid)
{
	struct process_histories *process = archive_find_process(archive, pid);

	if (process || !(process = calloc(1, sizeof(*process))))
		return process;
	process->archive = archive;
	process->pid = pid;
	HASH_ADD_INT(archive->processes, pid, process);
	if (HASH_ADDED(process))
		return process;
	free(process);
	return NULL;
}

static struct history *add_blank_history(struct process_histories *process, pid_t tid)
{
	struct history *history = process ? calloc(1, sizeof(*history)) : NULL;

	if (!history)
		return NULL;
	history->id = ++process->archive->last_id;
	HASH_ADD(hh, process->archive->histories, id, sizeof(history->id), history);
	if (!HASH_ADDED(history)) {
		free(history);
		return NULL;
	}
	history->tid = tid;
	history->execs = process->execs;
	history->process = process;
	DL_APPEND(process->all, history);
	return history;
}

static struct history *add_history(struct process_histories *process, struct thread *thread)
{
	struct history *history = add_blank_history(process, thread->tracee.tid);
	struct buffer program = { 0 };

	if (!history)
		return NULL;
	file_read_link(&program, "/proc/%d/exe", thread->tracee.tid);
	history->program = strdup(buffer_string(&program));
	buffer_free(&program);
	history->arch = thread_arch(thread);
	return history;
}

struct history *archive_add_replayed(struct archive *archive, pid_t pid, pid_t tid)
{
	struct history *history = add_blank_history(find_or_add_process(archive, pid), tid);

	if (history)
		history->kind = HISTORY_ENDED;
	return history;
}

static void remove_history(struct history *history)
{
	struct process_histories *process = history->process;

	if (history->cost)
		DL_DELETE2(process->droppable, history, older, newer);
	process->cost -= history->cost;
	DL_DELETE(process->all, history);
	HASH_DEL(process->archive->histories, history);
	if (history->copy.table)
		journal_free(&history->copy);
	free(history->program);
	free(history);
}

struct history *archive_add(struct recorder *recorder, struct journal *journal)
{
	struct process_histories *process =
		find_or_add_process(recorder->request.archive, recorder->thread->pid);
	struct history *history = add_history(process, recorder->thread);

	if (!history)
		return NULL;
	history->request = recorder->request;
	history->recorder = recorder;
	history->journal = journal;
	process->live++;
	return history;
}

void history_update_name(struct history *live)
{
	struct buffer line = { 0 };
	const struct thread *thread = live->recorder->thread;

	if (file_read(&line, "/proc/%d/task/%d/comm", thread->pid, thread->tracee.tid) == 0 &&
	    line.size > 0)
		snprintf(live->name, sizeof(live->name), "%.*s", (int)line.size - 1, line.data);
	buffer_free(&line);
}

bool history_freeze(struct history *live, struct history **frozen)
{
	if (!*frozen) {
		if (!(*frozen = add_history(live->process, live->recorder->thread)))
			return false;
		history_update_name(live);
		memcpy((*frozen)->name, live->name, sizeof(live->name));
		(*frozen)->kind = HISTORY_FROZEN;
		(*frozen)->request = live->request;
	}
	if (!journal_copy(&(*frozen)->copy, live->journal))
		return false;
	(*frozen)->journal = &(*frozen)->copy;
	return true;
}

void history_end(struct history *live, enum history_kind kind)
{
	live->kind = kind;
	live->tid = live->recorder->thread->tracee.tid;
	live->journal = journal_copy(&live->copy, live->journal) ? &live->copy : NULL;
	live->recorder = NULL;
	live->process->live--;
	live->process->execs += kind == HISTORY_BEFORE_EXEC;
}

void history_make_droppable(struct history *history)
{
	struct process_histories *process = history->process;
	struct history *oldest, *next;
	uint64_t words = history->journal ? journal_length(history->journal) : 0;

	history->cost = MAX(words * sizeof(uint32_t), (uint64_t)LEAST_COST);
	process->cost += history->cost;
	DL_APPEND2(process->droppable, history, older, newer);
	DL_FOREACH_SAFE2(process->droppable, oldest, next, newer) {
		if (process->cost <= process->archive->limit || oldest == history)
			break;
		process->dropped += oldest->kind != HISTORY_FROZEN;
		remove_history(oldest);
	}
}

void archive_drop(struct archive *archive, pid_t pid)
{
	struct process_histories *process = archive_find_process(archive, pid);
	struct history *history, *next;

	if (!process || process->live > 0)
		return;
	DL_FOREACH_SAFE(process->all, history, next)
		remove_history(history);
	HASH_DEL(archive->processes, process);
	free(process);
}

void archive_free(struct archive *archive)
{
	struct process_histories *process, *next;

	HASH_ITER(hh, archive->processes, process, next)
		archive_drop(archive, process->pid);
}
