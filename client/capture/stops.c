#include "client/capture/stops.h"

#include "client/capture/fault_sites.h"
#include "client/capture/pieces.h"
#include "client/capture/process_store.h"
#include "client/capture/processes.h"
#include "protocol/signals.h"

enum {
	MOST_UNTRACED = 1000 /* that are named */
};

static int take_new_code(struct capture *capture)
{
	struct mapped_code *code = &capture->root->code;

	return mapped_code_update(code, capture->error)
		       ?: probes_update(&capture->probes, code->map, capture->error);
}

static bool has_unarchived_thread(const struct followed_process *process)
{
	array_for_each(listed, &process->listed)
		if (!listed->is_archived)
			return true;
	return false;
}

/* With probes or pieces, the mapped files are copied now, as a long run may see them deleted. */
int stops_begin_program(struct capture *capture, struct followed_process *process)
{
	int status = fault_sites_supply(capture->target, capture->error)
			     ?: followed_update(process, capture->error);
	bool is_probed = capture_has_probes(capture, process);

	if (status < 0 || process != capture->root ||
	    (!is_probed && !has_unarchived_thread(process)))
		return status;
	return remote_order(&capture->target->remote, capture->error, "QCatchTraceLoss:1%s",
			    is_probed ? ";newcode" : "")
		       ?: take_new_code(capture);
}

static int take_exec(struct capture *capture, struct followed_process *process)
{
	int status = capture_take_hits(capture, process);

	if (process == capture->root) {
		probes_reset(&capture->probes);
		hit_collector_reset(&capture->collector);
	}
	return status ?: pieces_take_exec(capture, process) ?: stops_begin_program(capture, process);
}

static int take_leaving_code(struct capture *capture, struct followed_process *process,
			     const struct stop_reply *stop)
{
	int status = capture_take_hits(capture, process) ?: pieces_cut(capture, process)
			     ?: target_select(capture->target, stop->tid, capture->error);

	mapped_code_distrust(&process->code, stop->code);
	if (status < 0 || !capture_has_probes(capture, process))
		return status;
	return probes_withdraw(&capture->probes, stop->code, capture->error);
}

static int take_fault(struct capture *capture, struct followed_process *process, pid_t tid)
{
	struct tree tree = { 0 };
	int status = capture_take_hits(capture, process) ?: tree_read(capture->target, process->pid, &tree, capture->error)
			     ?: process_hold_fault(capture, process, tree.processes.items, tid);

	tree_free(&tree);
	return status;
}

/* A signal that the program got along with tracectl is no failure of its own. */
static int take_fatal_signal(struct capture *capture, struct followed_process *process,
			     const struct stop_reply *stop)
{
	struct ending ending = { ENDING_SIGNAL, stop->value, .tid = stop->tid };

	if (signal_is_interrupt(stop->value) && interrupt_ask(capture->interrupt))
		return 0;
	return capture_read_and_store(capture, process, &ending) ?: capture_detach(capture, process->pid) ?: capture_forget(capture, process);
}

/* A vfork child runs in the root's memory, and so can reach a breakpoint too. */
static int take_breakpoint(struct capture *capture, struct followed_process *process,
			   const struct stop_reply *stop)
{
	addr_t pc;
	int meaning = target_read_pc(capture->target, &pc, capture->error)
			      ?: probes_take_breakpoint(&capture->probes, pc, capture->error);

	if (meaning < 0 || meaning == MEANS_GO_ON)
		return MIN(meaning, 0);
	if (meaning == MEANS_NOTHING)
		return take_fatal_signal(capture, process, stop);
	capture->until =
		(struct ending){ ENDING_PLACE, .tid = process == capture->root ? stop->tid : 0 };
	capture->is_over = true;
	return 0;
}

/* A process that is let go reaps its snapshots, which might otherwise stay as zombies. */
static int take_end(struct capture *capture, struct followed_process *process)
{
	int status = capture_read_and_store(capture, process, NULL);

	if (status < 0 || !capture->target->travels || process->recorded)
		return status;
	return capture_detach(capture, process->pid) ?: capture_forget(capture, process);
}

/* The process to let go may be running, so it is stored only once it has been let go. */
static int take_release(struct capture *capture, const struct stop_reply *stop)
{
	struct recording *recording = capture->recording;
	struct followed_process *process;
	int status = capture_follow(capture, stop->release.pid, &process);

	if (status < 0)
		return status;
	if (recording->untraced.count < MOST_UNTRACED &&
	    !recording_add_untraced(recording, process->pid, stop->release.program,
				    stop->release.reason))
		return error_no_memory(capture->error);
	process->is_let_go = true;
	return capture_detach(capture, process->pid) ?: capture_read_and_store(capture, process, &(struct ending){ .kind = ENDING_RUNNING })
		?: capture_forget(capture, process);
}

static int take_stop_of(struct capture *capture, struct followed_process *process,
			const struct stop_reply *stop)
{
	switch (stop->kind) {
	case STOP_SIGNAL:
		return take_fatal_signal(capture, process, stop);
	case STOP_BREAKPOINT:
		return take_breakpoint(capture, process, stop);
	case STOP_FAULT:
		return take_fault(capture, process, stop->tid);
	case STOP_EXEC:
		return take_exec(capture, process);
	case STOP_NEW_CODE:
		return fault_sites_supply(capture->target, capture->error)
			       ?: capture_has_probes(capture, process) ? take_new_code(capture)
								       : 0;
	case STOP_THREAD_ENDING:
		return capture_take_hits(capture, process)
			       ?: pieces_finish_thread(capture, process, stop->tid);
	case STOP_EXEC_BEGINNING:
		return capture_take_hits(capture, process) ?: pieces_cut(capture, process);
	case STOP_CODE_LEAVING:
		return take_leaving_code(capture, process, stop);
	default:
		return take_end(capture, process);
	}
}

/* The first three kinds of stop need no record of the process, which will seldom be kept. */
int stops_take(struct capture *capture, const struct stop_reply *stop)
{
	struct followed_process *process;
	int status;

	if (stop->kind == STOP_NEW_FILE)
		return fault_sites_supply(capture->target, capture->error);
	if (stop->kind == STOP_RELEASE)
		return take_release(capture, stop);
	if (stop->kind == STOP_HANDLED_SIGNAL) {
		interrupt_ask(capture->interrupt);
		return 0;
	}
	if ((status = capture_follow(capture, stop->pid, &process)) < 0)
		return status;
	if (stop_is_final(stop))
		return (process->recorded ? capture_read_and_store(capture, process, NULL) : 0)
			       ?: capture_forget(capture, process);
	if (!process->recorded)
		return 0; /* it was stored as it began to end */
	if (stop->kind == STOP_EXEC || capture->target->described_pid != stop->pid ||
	    process != capture->root)
		status = target_describe(capture->target, capture->error);
	return status ?: take_stop_of(capture, process, stop);
}
