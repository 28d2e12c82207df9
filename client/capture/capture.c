#include "client/capture/capture.h"

#include <inttypes.h>
#include <signal.h>
#include <string.h>

#include "base/log.h"
#include "client/capture/processes.h"
#include "client/capture/ran_code.h"
#include "client/capture/replays.h"
#include "client/capture/stops.h"
#include "client/capture/trace.h"
#include "client/recording/description.h"
#include "client/recording/retention.h"
#include "protocol/signals.h"

enum {
	THREAD_SHARE = 8, /* the ended threads of one process may take this part of the limit */
};

static int start_thread(struct capture *capture, pid_t tid, bool is_first, uint64_t *buffer_size)
{
	struct recording *recording = capture->recording;
	int status = target_select(capture->target, tid, capture->error)
			     ?: trace_start(capture->target, recording->format, buffer_size,
					    capture->error);

	if (!target_refused(status) || capture->options->has_format || !is_first ||
	    recording->format != FORMAT_PT)
		return status;
	recording->format = FORMAT_BTS;
	return trace_start(capture->target, FORMAT_BTS, buffer_size, capture->error);
}

static int start_time_travel(struct capture *capture)
{
	struct target *target = capture->target;

	target->travels = true;
	return target_describe(target, capture->error)
		?: replays_start(target, &capture->options->travel, capture->error)
		?: stops_begin_program(capture, capture->root);
}

/* A stub that keeps no histories is read in pieces. */
static int start_recording(struct capture *capture)
{
	const struct capture_options *options = capture->options;
	const target_thread_list *listed = &capture->root->listed;
	struct target *target = capture->target;
	uint64_t buffer_size = options->buffer_size;
	int status = remote_order(&target->remote, capture->error, "QKeepHistories:%" PRIx64,
				  options->size_limit / THREAD_SHARE);

	if (status < 0 && status != -ENOTSUP)
		return status;
	if ((status = target_describe(target, capture->error)
			      ?: followed_update(capture->root, capture->error)) < 0)
		return status;
	capture->recording->format = options->has_format	       ? options->format
				     : cpu_suits_intel_pt(target->cpu) ? FORMAT_PT
								       : FORMAT_BTS;
	for (size_t i = 0; i < listed->count && status == 0; i++)
		status = start_thread(capture, listed->items[i].tid, i == 0, &buffer_size);
	if (target_refused(status)) {
		struct error cause = *capture->error;

		return error_set(capture->error, status, "the recorder cannot start: %s",
				 cause.text);
	}
	if (status == 0 && buffer_size < options->buffer_size)
		log_notice("warning: the stub gives each thread a buffer of only %" PRIu64 " KiB",
			   buffer_size >> 10);
	return status ?: stops_begin_program(capture, capture->root);
}

/* The stub remembers an interrupt, however many other stops it has to report first. */
static int await_stop(struct capture *capture, struct stop_reply *stop)
{
	struct target *target = capture->target;
	int status;

	while ((status = target_await_stop(target, REMOTE_FOREVER, stop, capture->error)) == -EINTR)
		if (interrupt_take(capture->interrupt))
			return remote_interrupt(&target->remote, capture->error)
				       ?: target_await_stop(target, target->remote.timeout, stop,
							    capture->error);
	return status;
}

/* A request fails if its process is killed meanwhile. The stub then reports the death. */
static int unless_killed(struct capture *capture, pid_t pid, int failure)
{
	struct error ignored;
	struct tree tree;
	bool is_killed;

	if (failure == -ETIMEDOUT || failure == -ECONNRESET || failure == -ENOMEM ||
	    capture->probes.is_refused)
		return failure;
	is_killed = tree_read(capture->target, pid, &tree, &ignored) == 0 &&
		    !tree.processes.items[0].is_traced;
	tree_free(&tree);
	return is_killed ? 0 : failure;
}

/* Once a process is stored, only the thread that ends it may run. */
static int run_to_end(struct capture *capture)
{
	struct target *target = capture->target;
	struct stop_reply stop = { .pid = capture->root->pid };
	int status = 0;

	target->remote.wake_fd = capture->interrupt->fd;
	while (status == 0 && !capture->is_over && !capture->interrupt->signal) {
		status = target_resume(target, stop.pid,
				       stop.kind == STOP_PROCESS_ENDING ? stop.tid : 0,
				       capture->error)
				 ?: await_stop(capture, &stop);
		if (status == 0 && (status = stops_take(capture, &stop)) < 0)
			status = unless_killed(capture, stop.pid, status);
		capture_checkpoint(capture, false);
	}
	return status;
}

static struct ending ending_at_finish(const struct capture *capture,
				      const struct tree_process *state)
{
	const struct ending *ending = &state->ending;
	bool is_interrupted = capture->interrupt->signal != 0;

	if (ending->kind != ENDING_UNKNOWN && !(is_interrupted && ending->kind == ENDING_SIGNAL &&
						signal_is_interrupt(ending->value)))
		return *ending;
	if (state->pid == capture->root->pid && capture->until.kind == ENDING_PLACE)
		return capture->until;
	return (struct ending){ .kind = is_interrupted ? ENDING_INTERRUPT : ENDING_RUNNING };
}

/*
 * A stub of our own lets every process go when we hang up. Nothing else would pass an interrupt on
 * to a program that a remote stub launched.
 */
static int leave(struct capture *capture, pid_t pid)
{
	struct remote *remote = &capture->target->remote;

	if (capture->interrupt->signal &&
	    remote_ask(remote, capture->error, "qAttached:%x", (unsigned)pid) == 0 &&
	    strcmp(remote->reply.data, "0") == 0)
		return remote_order(remote, capture->error, "vKill;%x", (unsigned)pid);
	return capture_detach(capture, pid);
}

static int store_at_finish(struct capture *capture, struct tree_process *state)
{
	struct followed_process *process;
	int status = capture_follow(capture, state->pid, &process);

	state->ending = ending_at_finish(capture, state);
	return status ?: capture_store(capture, process, state);
}

/* The root is listed first and stored last, as another's failure is a reason to keep it. */
static int finish_tree(struct capture *capture)
{
	struct recording *recording = capture->recording;
	struct tree tree = { 0 };
	int status = tree_stop(capture->target, capture->error)
			     ?: tree_read(capture->target, 0, &tree, capture->error);
	uint64_t counted;

	capture->is_over = true;
	if (capture->interrupt->signal == SIGKILL)
		folder_lock(&recording->folder);
	for (size_t i = 1; i <= tree.processes.count && status == 0; i++)
		status = store_at_finish(capture, &tree.processes.items[i % tree.processes.count]);
	array_for_each(state, &tree.processes)
		if (status == 0 && state->is_traced && !capture->target->is_local)
			status = leave(capture, state->pid);
	counted = recording->processes.count + recording->dropped_processes;
	recording->other_processes = tree.born - MIN(tree.born, counted);
	tree_free(&tree);
	return status;
}

static bool has_archived_thread(const struct followed_process *process)
{
	for (const struct followed_thread *thread = process->threads; thread;
	     thread = thread->hh.next)
		if (thread->has_history)
			return true;
	return false;
}

static void free_capture(struct capture *capture)
{
	probes_reset(&capture->probes);
	hit_collector_reset(&capture->collector);
	hash_drain(process, capture->processes)
		followed_free(process);
	image_fetcher_forget(&capture->fetcher);
}

int capture_run(struct target *target, const struct stop_reply *first,
		const struct capture_options *options, struct interrupt *interrupt,
		struct recording *recording, struct error *error)
{
	struct capture capture = { target,
				   recording,
				   options,
				   interrupt,
				   error,
				   .fetcher = { target, recording, options->debug_directories },
				   .probes = { .target = target,
					       .requests = options->requests,
					       .source_folder = options->source_folder,
					       .breakpoints.target = target } };
	int status = capture_follow(&capture, target->pid, &capture.root);

	capture.collector.followed = capture.root;
	if (status == 0 && first->kind == STOP_RELEASE) {
		status = stops_take(&capture, first);
	} else if (status == 0 &&
		   (status = options->travel.is_on ? start_time_travel(&capture)
						   : start_recording(&capture)) == 0) {
		capture_checkpoint(&capture, true);
		status = run_to_end(&capture);
	}
	status = status ?: finish_tree(&capture);
	if (status == 0 && capture.refusals > 0 && capture.pieces == 0 &&
	    !has_archived_thread(capture.root))
		status = error_set(error, -EREMOTEIO, "the stub gave no trace of any thread");
	if (status == 0)
		probes_tell_of_missing(&capture.probes);
	else if (capture.probes.is_refused)
		status = -ECANCELED;
	free_capture(&capture);
	if (capture.pieces > 0)
		ran_code_prune(recording);
	retention_trim(recording, MIN(options->size_limit, (uint64_t)LARGEST_DESCRIPTION / 2));
	return status;
}
