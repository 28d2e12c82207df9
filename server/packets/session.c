#include "server/packets/session.h"

#include <errno.h>

#include "server/objects/leak_sanitizer.h"
#include "server/process/detach.h"
#include "server/process/event_queue.h"
#include "server/process/run.h"
#include "server/process/watchpoint.h"
#include "server/trace/loss.h"

static void on_new_program(void *context UNUSED, struct thread *thread)
{
	struct program_view view = session_view_of(thread);

	thread->process->catches.leak_checks = leak_sanitizer_is_likely(&view);
}

void session_init(struct session *session, const struct options *options)
{
	*session = (struct session){ .options = options, .client.target = &live_target };
	session->tracer.policy.suppressed_signals = signal_bit(SIGINT) | signal_bit(SIGTRAP);
	tracing_init(&session->tracing, &session->tracer, options->recorder);
	process_trace_init(&session->process_trace, &session->tracing);
	experiment_init(&session->experiment, &session->tracer);
	hook_add(&session->tracer.hooks.syscall_stop, &session->loss_hook, loss_on_syscall, NULL);
	tree_init(&session->tree, &session->tracer, &session->archive);
	hook_add(&session->tracer.hooks.new_program, &session->program_hook, on_new_program, NULL);
}

bool session_hold_thread(struct session *session)
{
	const struct thread *thread = thread_id_find(&session->tracer, session->client.general);

	return !thread || hold_acquire(&session->request.hold, &session->tracer, HOLD_THREAD,
				       thread->tracee.tid);
}

bool session_hold_process(struct session *session)
{
	const struct thread *thread = thread_id_find(&session->tracer, session->client.general);

	return hold_acquire(&session->request.hold, &session->tracer, HOLD_PROCESS,
			    thread ? thread->pid : session->client.general.pid);
}

bool session_hold_all(struct session *session)
{
	return hold_acquire(&session->request.hold, &session->tracer, HOLD_ALL, 0);
}

struct thread *session_thread(struct session *session)
{
	struct thread *thread = thread_id_find(&session->tracer, session->client.general);

	if (!thread)
		error_set(&session->error, -ESRCH,
			  session->tracer.processes ? "no such thread" : "no process");
	return thread;
}

struct thread *session_stopped_thread(struct session *session)
{
	struct thread *thread = session_thread(session);

	if (!thread || thread_is_stopped(thread))
		return thread;
	error_set(&session->error, -EBUSY, "the thread is running");
	return NULL;
}

struct process *session_process(struct session *session)
{
	struct thread_id any_thread = { .pid = session->client.general.pid };
	struct thread *thread = thread_id_find(&session->tracer, any_thread);

	if (!thread)
		error_set(&session->error, -ESRCH, "no process");
	return thread ? thread->process : NULL;
}

const struct arch *session_arch(struct session *session)
{
	struct process *process = session_process(session);

	if (process || session->client.target == &live_target)
		return process ? process->arch : NULL;
	return session->client.target->register_layout(session);
}

struct space *session_space(struct session *session)
{
	struct thread *thread = thread_id_find(&session->tracer, session->client.general);
	struct process *process;

	if (thread)
		return thread_space(thread);
	process = session_process(session);
	return process ? process->space : NULL;
}

struct thread *session_live_thread(struct session *session)
{
	struct process *process = session_process(session);

	return process ? process_live_thread(process) : NULL;
}

void session_select(struct session *session, const struct thread *thread)
{
	session->client.general = thread_id_of(thread);
}

unsigned session_register_count(const struct session *session, const struct arch *arch)
{
	return session->client.features.register_descriptions ? arch->register_count
							      : arch->basic_register_count;
}

static ssize_t read_for_view(void *space, addr_t address, void *out, size_t size)
{
	return (ssize_t)space_read_some(space, address, out, size);
}

struct program_view session_view_of(struct thread *thread)
{
	return (struct program_view){ thread->tracee.tid,   thread_arch(thread)->pointer_size,
				      thread_space(thread), read_for_view,
				      thread_arch(thread),  NULL };
}

int session_view(struct session *session, struct program_view *view)
{
	struct thread_id any_thread = { .pid = session->client.general.pid };

	return session->client.target->view_thread(session, any_thread, view, NULL);
}

static void forget_client_in(struct process *process)
{
	struct thread *thread;

	breakpoints_forget_client(process->space);
	watchpoints_remove_all(process->space);
	process->catches = (struct syscall_catches){ .leak_checks = process->catches.leak_checks };
	memory_interrupt_all(&process->space->memory);
	DL_FOREACH(process->threads, thread) {
		detach_unannounced_child(thread);
		if (thread->event.kind != EVENT_SIGNAL || thread->event.is_requested)
			event_discard(thread);
		thread->stop_request.is_pending = thread->reports.clones = thread->reports.exit =
			false;
		if (thread->resume.kind == RESUME_STEP)
			thread_set_resume(thread, RESUME_STOP);
		else if (thread->resume.kind == RESUME_CONTINUE)
			detach_in_effect(thread);
	}
}

bool session_keep_running(struct session *session, struct process *process)
{
	const struct experiment *experiment = &session->experiment;
	bool is_tracing = experiment->outlives_client && experiment->space == process->space;
	struct thread *thread;

	if (!session->can_have_another_client ||
	    (!is_tracing && !breakpoints_outlive_client(process->space)))
		return false;
	forget_client_in(process);
	DL_FOREACH(process->threads, thread)
		if (thread_is_visible(thread))
			detach_in_effect(thread);
	return true;
}

void session_forget_client(struct session *session)
{
	struct client *client = &session->client;
	struct tracer *tracer = &session->tracer;
	struct process *process;

	hold_release(&client->all_stop, tracer);
	if (session->travel)
		session->travel_calls->forget_client(session);
	tree_end(&session->tree);
	if (!session->experiment.outlives_client)
		experiment_stop(&session->experiment, RUN_LOST_CLIENT, NULL);
	DL_FOREACH(tracer->processes, process)
		if (process_is_visible(process))
			forget_client_in(process);
	/* Until the next client comes, a signal that this one passed must not stall the program. */
	tracer->policy =
		(struct tracer_policy){ .suppressed_signals = tracer->policy.suppressed_signals,
					.passed_signals = tracer->policy.passed_signals };
	array_free(&client->thread_list);
	buffer_free(&client->upload.lines);
	transfer_free(&client->transfer);
	lldb_snapshot_free(&client->lldb_snapshot);
	hostio_reset(&client->hostio);
	*client = (struct client){ .target = &live_target };
}

void session_free(struct session *session)
{
	session_forget_client(session);
	tracer_free(&session->tracer);
	if (session->travel)
		session->travel_calls->end(session);
	experiment_free(&session->experiment);
	archive_free(&session->archive);
	program_free(&session->program);
	buffer_free(&session->reply);
}
