#include "server/travel/settle.h"

#include "arch/syscalls.h"
#include "server/process/breakpoint.h"
#include "server/travel/effects.h"
#include "server/travel/log.h"
#include "server/travel/position.h"
#include "server/travel/turns.h"

static bool is_fault(struct thread *thread, const struct stop *stop)
{
	siginfo_t info;

	return stop->kind == STOP_SIGNAL && stop->value != SIGTRAP &&
	       tracee_get_siginfo(&thread->tracee, &info) == 0 && siginfo_is_fault(&info);
}

/* The CPU faults at a branch to an address that cannot exist, so the branch must run in place. */
static void undo_wild_branch(struct travel_thread *member, struct general *general,
			     struct position *position)
{
	const struct block *block =
		block_find(member->recording->cache.blocks, travel_last_block(member->area.view));
	uint8_t code[INSN_MAX_SIZE] = { 0 };
	struct insn insn;

	if (position->phase != PHASE_INDIRECT || !jit_is_wild(*travel_pc(general)) || !block)
		return;
	insn = block_insn(block, block->count - 1U);
	space_read(member->recording->space, insn.address, code, insn.size);
	jit_undo_branch(general, &insn, code);
	*travel_pc(general) = insn.address;
	position->counter--;
	member->must_step = true;
}

static void settle_after_call(struct travel_thread *member, const struct general *general)
{
	struct general before = *general;
	uint64_t clock = travel_before_call(member->area.view, &before);

	if (member->recording->holder == member) {
		log_progress(member, clock);
		turn_note_call(member, &before);
	}
	member->is_redirected = travel_is_redirected(member->area.view);
}

static void settle_at_instruction(struct travel_thread *member, struct general *general,
				  struct position *position)
{
	if (member->call_state != CALL_NONE)
		timeline_cancel_call(&member->recording->timeline);
	member->call_state = CALL_NONE;
	member->must_step = position->phase == PHASE_BEFORE_SYSCALL &&
			    member_area(member)->turn == TURN_RUNNING;
	if (member->recording->holder != member)
		return;
	undo_wild_branch(member, general, position);
	log_progress(member, position->counter);
	if (position->may_be_half_done && (position->counter > member->entered_at ||
					   travel_general_differs(general, &member->known)))
		log_state(member, &(struct travel_event){ .kind = TRAVEL_REPETITIONS }, false);
	member->known = *general;
}

/*
 * A fault in a copy would name the copy, and a fault or a watchpoint may be the work of added code.
 * In place, either comes again if it is real. A thread that has asked for a breakpoint has hit it.
 */
static void reconsider_stop(struct travel_thread *member, struct stop *stop,
			    const struct position *position)
{
	const struct cache_position *in_cache = &position->in_cache;
	struct thread *thread = member->thread;
	bool has_asked =
		in_cache->mark->phase == PHASE_ASKING && position->phase != PHASE_BEFORE_SYSCALL;

	if (is_fault(thread, stop) ||
	    (stop->kind == STOP_WATCH && in_cache->block &&
	     (position->was_in_routine || jit_mark_follows_own_read(in_cache->mark)))) {
		stop->kind = STOP_NONE;
		member->must_step = position->phase != PHASE_AFTER_SYSCALL;
	} else if (stop->kind == STOP_INTERRUPT && has_asked && !member->must_step &&
		   breakpoint_is_wanted(breakpoint_find(thread_space(thread), thread_pc(thread)))) {
		stop->kind = STOP_BREAKPOINT;
	}
	member->asked_indirectly = has_asked && (position->question & ASK_INDIRECT);
	if (has_asked && (position->question & ASK_STALE))
		links_drop_range(&member->recording->cache, range_at(thread_pc(thread), 1));
}

void settle_run(struct engine *engine, struct thread *thread, struct stop *stop)
{
	struct travel_thread *member = member_of_engine(engine);
	struct recording *recording = member->recording;
	struct general *general = registers_edit(&thread->tracee, REGSET_GENERAL);
	struct position position;

	member->journal.is_lent = false;
	if (!general)
		return;
	if (!position_settle(&recording->cache, recording->workspace.arena.cache_view,
			     member->area.view, general, &position)) {
		jit_leave(recording->cache.jit, general, member->area.view, jit_stub_mark(0));
		recording_start_afresh(recording,
				       "the program has overwritten the recorder's memory");
		return;
	}
	if (position.phase == PHASE_AFTER_SYSCALL)
		settle_after_call(member, general);
	else
		settle_at_instruction(member, general, &position);
	if (member->is_rewound && position.counter == member->entered_at)
		*general = member->interrupted;
	member->is_rewound = false;
	reconsider_stop(member, stop, &position);
	if (member->is_stepping_over &&
	    (recording->timeline.clock > member->entered_at || member->call_state != CALL_NONE))
		step_over_end(&thread->step_over);
	member->is_stepping_over = false;
}

/* The kernel keeps the arguments of a call that it restarts by restart_syscall. */
static void note_entry(struct travel_thread *member)
{
	struct tracee *tracee = &member->thread->tracee;

	if (!member->is_native_call)
		member->call = (struct syscall_call){ .number = -1 };
	else if (!syscall_is(tracee->arch, &tracee->syscall, "restart_syscall"))
		member->call = tracee->syscall;
	member->call_state = CALL_UNDER_WAY;
	blob_release(member->extended);
	member->extended = member->recording->members->next ? member_read_extended(member) : NULL;
}

void settle_stop(struct engine *engine, struct thread *thread, const struct stop *stop)
{
	struct travel_thread *member = member_of_engine(engine);
	struct recording *recording = member->recording;
	bool is_in_call = tracee_is_stopped_in_syscall(&thread->tracee);

	if (!is_in_call) {
		recording->unmapped_calls -= member->is_in_unmapped_call;
		member->is_in_unmapped_call = false;
	}
	if (!recording->space || member->is_unrecorded)
		return;
	if (thread->motion.kind == MOTION_STEP)
		effects_after_step(member, stop);
	else if (thread->motion.kind == MOTION_DELIVER)
		effects_after_delivery(member);
	else if (thread->tracee.state == TRACEE_SYSCALL_ENTRY_STOP)
		note_entry(member);
	else if (member->call_state == CALL_UNDER_WAY && !is_in_call)
		turn_note_return(member);
	turn_give_up(member);
}

/* A thread that is killed as it runs still shows how far it came. */
void settle_exit(struct engine *engine, struct thread *thread)
{
	struct travel_thread *member = member_of_engine(engine);

	if (member->recording->space && member->recording->holder == member &&
	    thread->motion.kind == MOTION_ENGINE && tracee_is_running(&thread->tracee)) {
		registers_forget(&thread->tracee);
		settle_run(engine, thread, &(struct stop){ .kind = STOP_EXITING });
		registers_forget(&thread->tracee);
		thread->motion.kind = MOTION_RUN;
	}
	if (engine->inner && engine->inner->exiting)
		engine->inner->exiting(engine->inner, thread);
}
