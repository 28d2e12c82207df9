#include "server/travel/entry.h"

#include "arch/syscalls.h"
#include "server/process/schedlock.h"
#include "server/travel/capture.h"
#include "server/travel/effects.h"
#include "server/travel/log.h"
#include "server/travel/members.h"
#include "server/travel/setup.h"
#include "server/travel/turns.h"
#include "server/travel/volatile.h"

/* The other threads must leave the cache first. This frees the thread's engine. */
static enum entry give_up(struct travel_thread *member, bool may_run, const char *reason)
{
	struct thread *thread = member->thread;

	if (!schedlock_acquire(thread)) {
		turn_give_up(member);
		return ENTRY_WAIT;
	}
	recording_say(member->recording, "it is now off for process %d, because %s", thread->pid,
		      reason);
	members_dismiss(member->recording);
	if (thread->engine)
		return thread->engine->enter(thread->engine, thread, may_run);
	return may_run ? ENTRY_RUN : ENTRY_STEP;
}

static enum entry step_inner(struct travel_thread *member, enum entry entry)
{
	struct engine *inner = member->engine.inner;
	enum entry its = inner ? inner->enter(inner, member->thread, false) : entry;

	if (its == ENTRY_WAIT)
		turn_give_up(member);
	return its == ENTRY_STEP ? entry : its;
}

static const char *reason_to_withdraw(struct travel_thread *member, const struct syscall_call *call)
{
	const struct recording *recording = member->recording;
	const struct arena *arena = &recording->workspace.arena;
	const struct arch *arch = thread_arch(member->thread);
	struct range ranges[2];

	if (syscall_confinement(arch, call) != CONFINES_NOT)
		return "the program is confining itself";
	/* After an exec, the kernel would send SIGCHLD for snapshots that are its children. */
	if (syscall_identify(arch, call)->effect == SYSCALL_EXECS &&
	    recording->timeline.intervals && recording->timeline.intervals->snapshot.child)
		return "the program is calling exec";
	for (size_t i = syscall_remaps(arch, call, ranges); i-- > 0;)
		if (range_overlaps(ranges[i], arena->cache) ||
		    range_overlaps(ranges[i], arena->areas))
			return "the program is remapping the recorder's memory";
	return NULL;
}

static enum entry prepare_call(struct travel_thread *member, bool may_run)
{
	struct recording *recording = member->recording;
	struct syscall_call call = jit_next_syscall(&member->known);
	struct thread *thread = member->thread;
	const char *reason = reason_to_withdraw(member, &call);
	enum syscall_effect effect = syscall_identify(thread_arch(thread), &call)->effect;

	if (syscall_confinement(thread_arch(thread), &call) == CONFINES_CALLERS)
		return give_up(member, may_run, "it intercepts system calls by their address");
	if (reason && !schedlock_acquire(thread)) {
		turn_give_up(member);
		return ENTRY_WAIT;
	}
	if (reason) {
		recording_say(recording, "the history starts afresh, because %s", reason);
		members_withdraw(recording);
		member->is_in_unmapped_call = true;
		recording->unmapped_calls++;
	} else if (effect == SYSCALL_ENDS_THREAD) {
		effects_before_exit(member);
	} else if (effect == SYSCALL_ENDS_PROCESS && recording->before_exit) {
		recording->before_exit(member, (uint8_t)call.arguments[0]);
	}
	return step_inner(member, ENTRY_STEP);
}

static enum entry step_in_place(struct travel_thread *member, enum entry entry, bool may_run)
{
	struct thread *thread = member->thread;
	uint8_t code[ARCH_MAX_BREAKPOINT_SIZE];
	const struct arch *arch = thread_arch(thread);

	member->must_step = false;
	member->is_restart = thread_will_restart_syscall(thread);
	if (!member->is_restart || thread->tracee.signal)
		effects_before_step(member);
	member->is_native_call =
		space_read(thread_space(thread),
			   thread_pc(thread) - member->is_restart * arch->syscall_size, code,
			   arch->syscall_size) == 0 &&
		memcmp(code, arch->syscall_code, arch->syscall_size) == 0;
	if (member->is_native_call && !member->is_restart && !thread->tracee.signal)
		return prepare_call(member, may_run);
	return step_inner(member, entry);
}

/* Another mapping may have written the code, so a replay needs the bytes that are translated. */
static void log_volatile_code(struct recording *recording, addr_t pc)
{
	struct travel_event event = { .kind = TRAVEL_EDIT };

	if (!ranges_overlap(&recording->volatile_code, range_at(pc, 1)))
		return;
	log_add_patch(recording, &event, range_at(pc, JIT_MAX_SPAN));
	log_event(recording, &event);
}

static uint32_t provide(struct travel_thread *member, enum label_kind kind)
{
	struct recording *recording = member->recording;
	struct tracee *tracee = &member->thread->tracee;
	struct cache *cache = &recording->cache;
	addr_t pc = tracee_pc(tracee);
	uint32_t offset;

	if (cache->is_full) {
		cache_empty(cache);
		block_table_sweep(cache->blocks);
	}
	recording->is_providing = true;
	if (member->asked_indirectly)
		cache_provide(cache, tracee, pc, LABEL_INDIRECT);
	offset = cache_provide(cache, tracee, pc, kind);
	recording->is_providing = false;
	if (cache->source.sections.known.count > 0 && !recording->timeline.mode.checks_all_loads) {
		volatile_check_all_loads(recording);
		return provide(member, kind);
	}
	return offset;
}

static bool enter_cache(struct travel_thread *member, enum label_kind kind)
{
	struct recording *recording = member->recording;
	struct thread *thread = member->thread;
	struct general *general;
	struct travel_area *area;
	uint32_t offset;

	if (member->must_step || member->engine.inner || !jit_can_enter(&member->known) ||
	    setup_give_area(member) < 0 || !(offset = provide(member, kind)) ||
	    !(general = registers_edit(&thread->tracee, REGSET_GENERAL)))
		return false;
	log_volatile_code(recording, thread_pc(thread));
	setup_follow_catches(recording);
	volatile_prepare(member);
	area = member_area(member);
	area->is_threaded = recording->members->next != NULL;
	area->is_contended = recording->waiting != NULL;
	area->steps_calls = throttle_is_on(&member->throttle);
	member->journal.is_lent = true;
	member->entered_at = recording->timeline.clock;
	travel_enter(recording->cache.jit, general, member->area.view, member->area.address,
		     recording->timeline.clock, offset);
	return true;
}

/* A call that can block is made without the turn. One that the log cannot explain may too. */
static enum entry go_on_with_call(struct travel_thread *member)
{
	const struct syscall_info *info =
		syscall_identify(thread_arch(member->thread), &member->call);

	if (member->recording->space && (info->is_brief || info->effect == SYSCALL_EXECS)) {
		if (!turn_take(member))
			return ENTRY_WAIT;
		member->is_exiting = info->effect == SYSCALL_ENDS_THREAD;
	}
	return step_inner(member, ENTRY_STEP);
}

/*
 * The kernel would restart an interrupted read in place, where its data could appear while another
 * thread runs. So the thread makes the call afresh from the cache, and settle() undoes that if it
 * stops before it gets there.
 */
static bool restart_in_cache(struct travel_thread *member)
{
	struct tracee *tracee = &member->thread->tracee;
	struct syscall_call call = tracee_syscall(tracee);
	const struct syscall_output *output = syscall_identify(tracee->arch, &call)->outputs;
	addr_t start = tracee_pc(tracee) - tracee->arch->syscall_size;
	struct general *general;

	if (!member->recording->members->next || output->kind != WRITES_PER_RESULT ||
	    tracee_syscall_result(tracee) != -ERESTARTSYS ||
	    !tracee_has_syscall_at(tracee, start) ||
	    !(general = registers_edit(tracee, REGSET_GENERAL)))
		return false;
	member->interrupted = *general;
	tracee->arch->set_syscall(general, start, &call);
	log_edits(member);
	member->is_rewound = enter_cache(member, LABEL_DIRECT);
	if (!member->is_rewound && (general = registers_edit(tracee, REGSET_GENERAL))) {
		*general = member->interrupted;
		log_edits(member);
	}
	return member->is_rewound;
}

static enum entry enter_with_turn(struct travel_thread *member, bool may_run)
{
	struct recording *recording = member->recording;
	struct thread *thread = member->thread;
	enum entry entry =
		rseq_prepare(&member->rseq, thread,
			     sections_find(&recording->cache.source.sections, thread_pc(thread)));
	bool is_at_instruction = !thread->tracee.signal && !thread_will_restart_syscall(thread);
	struct error error;

	if (entry == ENTRY_WAIT) {
		turn_give_up(member);
		return entry;
	}
	log_edits(member);
	if ((is_at_instruction || recording->needs_snapshot) && capture_if_due(member, &error) < 0)
		return give_up(member, may_run, error.text);
	if (!thread_is_stopped(thread))
		return ENTRY_WAIT;
	log_turn(member);
	if (entry == ENTRY_RUN && may_run && !is_at_instruction && restart_in_cache(member))
		return ENTRY_RUN;
	if (entry == ENTRY_RUN && may_run && is_at_instruction) {
		member->must_step &= !effects_copy_in_bulk(member);
		if (enter_cache(member, LABEL_DIRECT))
			return ENTRY_RUN;
	}
	return step_in_place(member, entry == ENTRY_RUN ? ENTRY_STEP : entry, may_run);
}

enum entry entry_enter(struct engine *engine, struct thread *thread, bool may_run)
{
	struct travel_thread *member = member_of_engine(engine);
	struct recording *recording = member->recording;
	struct error error;

	if (!tracee_is_stopped_in_syscall(&thread->tracee))
		member->is_unrecorded = recording->process->leak_checker.tid &&
					member->call_state == CALL_NONE &&
					recording->holder != member;
	else if (!member->is_unrecorded)
		return go_on_with_call(member);
	recording->needs_snapshot |= member->is_unrecorded;
	if (member->is_unrecorded || recording->unmapped_calls > 0)
		return step_inner(member, ENTRY_STEP);
	if (!recording->space) {
		if (!schedlock_acquire(thread))
			return ENTRY_WAIT;
		if (setup_open(recording, thread, &error) < 0)
			return give_up(member, may_run, error.text);
	}
	return turn_take(member) ? enter_with_turn(member, may_run) : ENTRY_WAIT;
}

bool entry_step_over(struct engine *engine, struct thread *thread UNUSED)
{
	struct travel_thread *member = member_of_engine(engine);
	struct recording *recording = member->recording;
	struct error error;

	if (!recording->space || recording->needs_snapshot || !turn_take(member))
		return false;
	log_edits(member);
	capture_if_due(member, &error);
	log_turn(member);
	member->is_stepping_over =
		thread_is_stopped(member->thread) && enter_cache(member, LABEL_PAST_BREAKPOINT);
	if (!member->is_stepping_over)
		turn_give_up(member);
	return member->is_stepping_over;
}
