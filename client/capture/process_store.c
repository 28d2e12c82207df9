#include "client/capture/process_store.h"

#include <signal.h>

#include "base/log.h"
#include "client/capture/histories.h"
#include "client/capture/pieces.h"
#include "client/capture/replays.h"
#include "client/capture/stack_code.h"
#include "client/recording/retention.h"

struct store {
	struct capture *capture;
	struct followed_process *process;
	const struct tree_process *state;
	const struct open_fault *main_fault; /* NULL unless the process failed by one */
	bool is_draft_of_fault;		     /* so all the threads in it were frozen with it */
	struct kept_histories histories;
};

/* A history is kept even if the stub refuses a snapshot, as for an undumpable program. */
static int take_draft(struct capture *capture, struct followed_process *process)
{
	int status;

	snapshot_draft_free(process->draft);
	status = snapshot_take(capture->target, capture->options->memory,
			       &capture->recording->folder, &process->draft, capture->error);
	return target_refused(status) ? 0 : status;
}

static int freeze(struct capture *capture, struct followed_thread *thread)
{
	int status;

	if (!thread->is_archived) {
		status = pieces_forget_fault(capture, thread);
		thread->is_past_fault = true;
		return status;
	}
	status =
		target_select(capture->target, thread->tid, capture->error)
			?: remote_order(&capture->target->remote, capture->error, "QFreezeHistory");
	return target_refused(status) ? 0 : status;
}

/* A thread with an open fault of its own stays frozen at that. */
int process_hold_fault(struct capture *capture, struct followed_process *process,
		       const struct tree_process *state, pid_t tid)
{
	const struct open_fault *fault = tree_fault_of(state, tid);
	int status = take_draft(capture, process) ?: pieces_cut(capture, process);

	process->draft_serial = fault ? fault->serial : 0;
	if (capture->target->travels)
		return status
			       ?: replays_mark(capture->target, tid,
					       fault ? fault->fault.signal : 0, capture->error);
	array_for_each(listed, &process->listed)
		if (status == 0 && (listed->tid == tid ? !listed->is_archived
						       : !tree_fault_of(state, listed->tid)))
			status = freeze(capture, followed_find(process, listed->tid));
	return status;
}

/* A fault counts only if the process went on to fail, or another tracer came to look at it. */
static const struct open_fault *choose_fault(const struct tree_process *state, bool is_let_go)
{
	const struct ending *ending = &state->ending;
	bool has_failed = ending->kind == ENDING_SIGNAL ||
			  (ending->kind == ENDING_EXIT && ending->value != 0);

	return state->faults.count > 0 && (has_failed || is_let_go)
		       ? &state->faults.items[state->faults.count - 1]
		       : NULL;
}

static const struct open_fault *fault_of(const struct store *store, pid_t tid)
{
	return store->main_fault ? tree_fault_of(store->state, tid) : NULL;
}

static bool ends_at_fault(const struct store *store, pid_t tid)
{
	const struct open_fault *fault = fault_of(store, tid);

	if (fault)
		return fault->is_frozen;
	return store->is_draft_of_fault &&
	       snapshot_find_thread(snapshot_draft_state(store->process->draft), tid);
}

static const struct kept_history *find_frozen(const struct store *store,
					      const struct kept_history *whole)
{
	const struct kept_history *end = store->histories.list.items + store->histories.list.count;

	for (const struct kept_history *history = whole + 1; history < end; history++)
		if (history->tid == whole->tid && history->execs == whole->execs)
			return history->kind == HISTORY_FROZEN ? history : NULL;
	return NULL;
}

static int fetch_history(struct store *store, const struct kept_history *history,
			 struct followed_thread *thread)
{
	struct capture *capture = store->capture;
	const struct kept_history *frozen =
		history->kind != HISTORY_BEFORE_EXEC && ends_at_fault(store, history->tid)
			? find_frozen(store, history)
			: NULL;
	struct recorded_thread later = { 0 };
	int status;

	followed_rename(thread, scanner_of(history->name));
	thread->has_history = true;
	thread->is_past_fault = frozen;
	thread->recorded->loss = LOSS_NONE;
	status = history_fetch(&capture->fetcher, frozen ?: history, thread->recorded,
			       capture->error);
	if (status == 0 && frozen) {
		status = history_fetch(&capture->fetcher, history, &later, capture->error);
		thread->recorded->later_pieces = later.pieces;
	}
	if (!target_refused(status))
		return status;
	thread->recorded->loss = LOSS_NOT_RECORDED;
	return 0;
}

/* The thread that calls exec goes on as the leader, so its histories are joined. */
static int fetch_histories(struct store *store)
{
	struct followed_process *process = store->process;
	const struct kept_history *before_exec = NULL;
	struct followed_thread execing = { 0 };
	int status = 0;

	array_for_each(history, &store->histories.list) {
		struct followed_thread *thread = followed_find(process, history->tid);

		if (history->kind == HISTORY_FROZEN || status < 0)
			continue;
		if (before_exec && history->tid == process->pid &&
		    history->execs == before_exec->execs + 1) {
			thread->recorded = execing.recorded;
			before_exec = NULL;
		} else if ((!thread || thread->has_history) &&
			   !(thread = followed_add(process, history->tid))) {
			return error_no_memory(store->capture->error);
		}
		status = fetch_history(store, history, thread);
		if (history->kind == HISTORY_BEFORE_EXEC) {
			before_exec = history;
			execing = *thread;
		}
	}
	process->recorded->dropped_threads += store->histories.dropped;
	return status;
}

/* A replay has one opening, so it ends at no fault but the main one. */
static int fetch_replay(struct store *store)
{
	struct followed_process *process = store->process;
	const struct saved_history *replay = &process->recorded->replay;
	pid_t faulting = store->main_fault ? store->main_fault->tid : 0;
	int status = replays_save(process, store->is_draft_of_fault, store->capture->error);

	if (status == 0 && faulting && !followed_find(process, faulting) &&
	    !followed_add(process, faulting))
		return error_no_memory(store->capture->error);
	for (struct followed_thread *thread = process->threads; thread; thread = thread->hh.next) {
		thread->has_history = true;
		thread->is_past_fault = thread->tid == faulting && replay->opening < replay->last;
		thread->recorded->loss = replay->file ? LOSS_NONE : LOSS_NOT_RECORDED;
	}
	if (!replay->file && process->recorded->failure == FAILURE_NONE) {
		snapshot_draft_free(process->draft); /* as of a vfork child whose exec failed */
		process->draft = NULL;
	}
	return status;
}

/* A fault whose history is gone is still named, on a thread of its own. */
static int attach_faults(struct store *store)
{
	array_for_each(fault, &store->state->faults) {
		struct followed_thread *thread = followed_find(store->process, fault->tid);

		if (!thread || (fault->is_frozen && !thread->is_past_fault)) {
			if (fault != store->main_fault)
				continue;
			if (!(thread = followed_add(store->process, fault->tid)))
				return error_no_memory(store->capture->error);
			thread->recorded->loss = LOSS_NOT_RECORDED;
		}
		thread->recorded->fault = fault->fault;
		if (fault == store->main_fault)
			store->process->recorded->faulting_thread = thread->recorded;
	}
	return 0;
}

static int complete_threads(struct store *store)
{
	struct followed_thread *thread;
	int status = 0;

	for (thread = store->process->threads; thread && status == 0; thread = thread->hh.next) {
		if (!thread->is_archived && !thread->has_history &&
		    !ends_at_fault(store, thread->tid))
			status = pieces_forget_fault(store->capture, thread);
		if (thread->recorded->loss == LOSS_UNFINISHED)
			thread->recorded->loss =
				thread->is_archived || store->state->ending.kind != ENDING_SIGNAL
					? LOSS_NOT_RECORDED
					: LOSS_KILLED;
	}
	array_for_each(blocked, &store->state->blocked)
		if ((thread = followed_find(store->process, blocked->tid)))
			thread->recorded->blocked = blocked->call;
	return status == 0 && store->main_fault ? attach_faults(store) : status;
}

/* The PC of a thread that is exiting is past its last instruction, and is left out. */
static int take_from_live_process(struct store *store)
{
	struct capture *capture = store->capture;
	struct followed_process *process = store->process;
	struct ending *ending = &process->recorded->ending;
	struct target *target = capture->target;
	int status = target_select_process(target, process->pid, ending->tid, capture->error)
			     ?: target_describe(target, capture->error);

	if (status == 0 && ending->tid && ending->kind != ENDING_EXIT &&
	    !(ending->kind == ENDING_SIGNAL && ending->value == SIGKILL)) {
		status = target_read_pc(target, &ending->pc, capture->error);
		ending->has_fault =
			ending->kind == ENDING_SIGNAL && target_read_fault(target, &ending->fault);
	}
	if (status == 0 && !store->is_draft_of_fault)
		status = take_draft(capture, process);
	status = status ?: pieces_finish(capture, process);
	return target_refused(status) ? 0 : status; /* it has been killed meanwhile */
}

static const char *newest_program(const struct store *store)
{
	size_t count = store->histories.list.count;

	return count > 0 ? store->histories.list.items[count - 1].program
			 : buffer_string(&store->capture->target->program);
}

static int store_kept(struct store *store)
{
	struct capture *capture = store->capture;
	struct followed_process *process = store->process;
	int status = 0;

	store->is_draft_of_fault = store->main_fault && store->main_fault->is_frozen &&
				   process->draft &&
				   process->draft_serial == store->main_fault->serial;
	if (!store->is_draft_of_fault) {
		snapshot_draft_free(process->draft);
		process->draft = NULL;
	}
	if (store->state->is_traced)
		status = take_from_live_process(store);
	if (capture->target->travels)
		status = status ?: fetch_replay(store);
	else
		status = status ?: histories_list(&capture->target->remote, process->pid,
					   &store->histories, capture->error) ?: fetch_histories(store);
	status = status ?: complete_threads(store);
	if (status == 0 && process->draft)
		status = stack_code_store_snapshot(process, newest_program(store), capture->error);
	histories_free(&store->histories);
	return status;
}

static bool is_kept(const struct store *store)
{
	const struct recorded_process *recorded = store->process->recorded;
	const struct capture *capture = store->capture;

	if (store->main_fault || recorded->failure != FAILURE_NONE ||
	    capture->options->keep == KEEP_ALL)
		return true;
	return store->process == capture->root &&
	       (capture->options->keep == KEEP_ROOT || recording_has_failure(capture->recording));
}

int process_store(struct capture *capture, struct followed_process *process,
		  struct tree_process *state)
{
	struct recorded_process *recorded = process->recorded;
	struct store store = { capture, process, state,
			       .main_fault = choose_fault(state, process->is_let_go) };
	int status = 0;

	if (!recorded)
		return 0;
	command_line_free(&recorded->command);
	recorded->command = state->command;
	state->command = (command_line){ 0 };
	recorded->parent = state->parent;
	recorded->ending = state->ending;
	recorded->failure = store.main_fault
				    ? FAILURE_FAULT
				    : ending_failure(&state->ending, process == capture->root);
	if (is_kept(&store))
		status = store_kept(&store);
	else if (process == capture->root)
		return 0; /* another process may yet be found to have failed */
	else
		retention_drop_process(capture->recording, recorded);
	process->recorded = NULL;
	return status;
}
