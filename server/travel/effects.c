#include "server/travel/effects.h"

#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "base/log.h"
#include "server/ptrace/inject.h"
#include "server/translate/calls.h"
#include "server/travel/log.h"
#include "server/travel/outputs.h"
#include "server/travel/volatile.h"

enum {
	LARGEST_BULK_COPY = 1 << 20,
	LARGEST_REFILL = 64 << 20, /* of a replay's mapping, from a held file */
	ADVICE_WIPE_ON_FORK = 18,
	ADVICE_POPULATE_WRITE = 23,
	ADVICE_COLLAPSE = 25,
};

void effects_before_step(struct travel_thread *member)
{
	struct thread *thread = member->thread;
	uint8_t code[INSN_MAX_SIZE];
	size_t size;

	if (thread->tracee.signal) {
		tracee_get_siginfo(&thread->tracee, &member->signal);
		member->signal.si_signo = thread->tracee.signal;
		return;
	}
	size = space_read_some(thread_space(thread), thread_pc(thread), code, sizeof(code));
	member->is_step_known = travel_study_step(code, size, &member->known, &member->step);
}

static bool reads_volatile(const struct travel_thread *member)
{
	for (unsigned i = 0; i < member->step.count; i++)
		if (member->step.accesses[i].is_read &&
		    volatile_overlaps(member, member->step.accesses[i].range))
			return true;
	return false;
}

static void add_patch(struct travel_thread *member, struct travel_event *event, struct range range)
{
	if (!ranges_overlap(&member->recording->kernel_ranges, range))
		log_add_patch(member->recording, event, range);
}

void effects_after_step(struct travel_thread *member, const struct stop *stop)
{
	struct recording *recording = member->recording;
	struct travel_event event = { .kind = TRAVEL_INSTRUCTION };
	const struct step_effects *step = &member->step;
	struct general now;

	if (!member_read_general(member, &now) ||
	    (stop->kind != STOP_STEP && !travel_general_differs(&now, &member->known)))
		return;
	if (member->is_step_known && !step->is_unpredictable && !step->repeats &&
	    !reads_volatile(member)) {
		recording->timeline.clock++;
		member->known = now;
		return;
	}
	if (step->is_feature_query && recording->cpu_level)
		travel_hide_features(recording->cpu_level, &member->known,
				     registers_edit(&member->thread->tracee, REGSET_GENERAL));
	for (unsigned i = 0; i < step->count; i++)
		if (step->accesses[i].is_written ||
		    volatile_overlaps(member, step->accesses[i].range))
			add_patch(member, &event, step->accesses[i].range);
	log_state(member, &event, !step->repeats);
	recording->needs_snapshot |= !member->is_step_known;
}

void effects_after_delivery(struct travel_thread *member)
{
	struct recording *recording = member->recording;
	struct memory_source memory = memory_source_of_space(recording->space);
	struct travel_event event = { .kind = TRAVEL_SIGNAL };
	struct general now;
	struct range frame;

	if (!member_read_general(member, &now) || *travel_sp(&now) == *travel_sp(&member->known))
		return;
	frame = travel_signal_frame(&now, memory.read, memory.context);
	log_add_patch(recording, &event, frame);
	if ((event.signal = malloc(sizeof(*event.signal))))
		*event.signal = member->signal;
	log_state(member, &event, true);
	recording->needs_snapshot |= range_size(frame) == 0;
}

/* Unlike /proc/PID/mem, these two calls respect the protection of pages. */
static size_t copy_as_program(pid_t tid, struct range from, addr_t to, void *room)
{
	struct iovec ours = { room, range_size(from) }, theirs = { .iov_len = ours.iov_len };
	ssize_t size;

	memcpy(&theirs.iov_base, &from.start, sizeof(theirs.iov_base));
	if ((size = process_vm_readv(tid, &ours, 1, &theirs, 1, 0)) <= 0)
		return 0;
	ours.iov_len = theirs.iov_len = (size_t)size;
	memcpy(&theirs.iov_base, &to, sizeof(theirs.iov_base));
	size = process_vm_writev(tid, &ours, 1, &theirs, 1, 0);
	return (size_t)MAX(size, 0);
}

bool effects_copy_in_bulk(struct travel_thread *member)
{
	struct travel_event event = { .kind = TRAVEL_INSTRUCTION };
	struct thread *thread = member->thread;
	struct space *space = thread_space(thread);
	uint8_t code[2];
	struct range from;
	size_t size;
	void *room;
	addr_t to;

	if (space->watches.count > 0 ||
	    space_read(space, thread_pc(thread), code, sizeof(code)) < 0 ||
	    !travel_pending_copy(code, &member->known, &from, &to) || range_size(from) == 0)
		return false;
	from = range_at(from.start, MIN(range_size(from), LARGEST_BULK_COPY));
	if (!volatile_overlaps(member, from) ||
	    range_overlaps(from, range_at(to, range_size(from))) ||
	    !(room = malloc(range_size(from))))
		return false;
	size = copy_as_program(thread->tracee.tid, from, to, room);
	free(room);
	if (size == 0)
		return false;
	travel_advance_copy(registers_edit(&thread->tracee, REGSET_GENERAL), size);
	log_add_patch(member->recording, &event, range_at(to, size));
	log_state(member, &event, false);
	return true;
}

/* Returns false if the log cannot explain the new mapping. */
static bool log_new_mapping(struct travel_thread *member, struct travel_event *event,
			    struct range range)
{
	struct recording *recording = member->recording;
	uint64_t *arguments = event->remap->call.arguments;
	pid_t tid = member->thread->tracee.tid;
	struct mapping mapping;
	enum backing backing;

	if ((arguments[3] & MAP_HUGETLB) || (arguments[3] & MAP_TYPE) > MAP_SHARED_VALIDATE ||
	    mapping_find(tid, range.start, &mapping) < 0) {
		recording->may_have_unforked = true;
		return false;
	}
	mapping.offset += range.start - mapping.range.start;
	mapping.range = range;
	backing = backing_of(&recording->timeline.files, tid, &mapping, &event->remap->file);
	if (backing == BACKING_HELD_FILE && event->remap->file)
		event->remap->fd = held_file_at(&recording->timeline.files, event->remap->file)->fd;
	log_placement(recording, &mapping, event->remap->file);
	if (mapping.is_shared)
		source_watch(&recording->cache.source, range);
	if (backing == BACKING_VOLATILE)
		arguments[2] = (uint64_t)volatile_add(recording, &mapping);
	if (backing == BACKING_COPIED_FILE ||
	    (backing == BACKING_VOLATILE && !(arguments[3] & MAP_ANONYMOUS) &&
	     volatile_is_copied(range)))
		log_add_patch(recording, event, range);
	return backing != BACKING_HELD_FILE ||
	       (event->remap->fd >= 0 && range_size(range) <= LARGEST_REFILL);
}

static bool is_private_anonymous(struct travel_thread *member, addr_t address)
{
	struct mapping mapping;

	return mapping_find(member->thread->tracee.tid, address, &mapping) == 0 &&
	       !mapping.is_shared && !mapping.inode;
}

/* Advice that leaves the contents as they are is not replayed. */
static bool log_advice(struct travel_thread *member, struct travel_event *event)
{
	const uint64_t *arguments = member->call.arguments;
	int advice = (int)arguments[2];

	if (advice == MADV_DONTNEED)
		return is_private_anonymous(member, arguments[0]);
	free(event->remap);
	event->remap = NULL;
	member->recording->may_have_unforked |=
		advice == MADV_DONTFORK || advice == ADVICE_WIPE_ON_FORK;
	return advice != MADV_REMOVE &&
	       (advice <= ADVICE_POPULATE_WRITE || advice == ADVICE_COLLAPSE);
}

static void forget_code(struct recording *recording, struct range range)
{
	if (!source_is_watched(&recording->cache.source, range))
		return;
	regions_forget(&recording->cache, range, false);
	recording_expect(recording, timeline_add_code_change(&recording->timeline, range));
}

static bool log_remap(struct travel_thread *member, struct travel_event *event, long result)
{
	struct recording *recording = member->recording;
	const struct syscall_call *call = &member->call;
	const struct arch *arch = recording->space->arch;
	struct range ranges[2];
	size_t count = syscall_remaps(arch, call, ranges);
	bool was_volatile = ranges_overlap(&recording->volatile_ranges, ranges[0]);

	for (size_t i = 0; i < count; i++)
		forget_code(recording, ranges[i]);
	/* A call that fails at a hole has changed the mappings before it. */
	if (result < 0)
		return result != -ENOMEM || count == 0;
	if (!(event->remap = malloc(sizeof(*event->remap))))
		return false;
	*event->remap = (struct remap){ *call, result, .fd = -1 };
	if (syscall_is(arch, call, "madvise"))
		return log_advice(member, event);
	if (syscall_is(arch, call, "mprotect")) {
		/* A snapshot notes whether shared memory has become volatile, or code.
		 */
		return !was_volatile && !mappings_share(member->thread->tracee.tid, ranges[0]);
	}
	for (size_t i = 0; i < count; i++) {
		volatile_remove(recording, ranges[i]);
		source_unwatch(&recording->cache.source, ranges[i]);
		log_placement(recording, &(struct mapping){ .range = ranges[i] }, 0);
	}
	if (syscall_is(arch, call, "mmap"))
		return log_new_mapping(
			member, event,
			range_at((addr_t)result, roundup(call->arguments[1], PAGE_BYTES)));
	return !syscall_is(arch, call, "mremap") || is_private_anonymous(member, (addr_t)result);
}

/* The thread read into the scratch of its area, so that no other would see the data too soon. */
static long deliver_output(struct travel_thread *member, long result)
{
	struct thread *thread = member->thread;
	range_list written = { 0 };
	int status = 0;

	outputs_of_call(thread_arch(thread), &thread_space(thread)->memory, &member->call, result,
			&written);
	if (written.count > 0)
		status = memory_write(
			&thread_space(thread)->memory, member->call.arguments[1],
			member_area(member)->scratch,
			MIN(range_size(written.items[0]), sizeof(member_area(member)->scratch)));
	array_free(&written);
	if (status < 0 && registers_edit(&thread->tracee, REGSET_GENERAL))
		travel_set_call_result(registers_edit(&thread->tracee, REGSET_GENERAL), -EFAULT);
	return status < 0 ? -EFAULT : result;
}

static bool log_outputs(struct travel_thread *member, const struct syscall_call *call,
			struct travel_event *event, long result)
{
	struct space *space = member->recording->space;
	range_list written = { 0 };
	bool is_known = outputs_of_call(space->arch, &space->memory, call, result, &written);

	array_for_each(range, &written)
		log_add_patch(member->recording, event, *range);
	array_free(&written);
	return is_known;
}

/* From now on every fragment checks its bytes, as any page of code may change. */
static bool writes_own_memory(struct travel_thread *member)
{
	struct recording *recording = member->recording;
	struct written_file file;

	if (!call_opens_for_writing(member->thread, &member->call, &file) ||
	    !member_of(thread_find(member->thread->tracer, file.memory_of)))
		return false;
	recording->cache.source.is_written_unseen = recording->timeline.is_written_unseen = true;
	forget_code(recording, range_at(0, UINT64_MAX));
	return true;
}

static bool changes_mappings(enum syscall_effect effect)
{
	return effect == SYSCALL_MAPS || effect == SYSCALL_PROTECTS || effect == SYSCALL_MOVES ||
	       effect == SYSCALL_SETS_BREAK || effect == SYSCALL_DISCARDS;
}

void effects_of_call(struct travel_thread *member)
{
	struct recording *recording = member->recording;
	struct tracee *tracee = &member->thread->tracee;
	const struct syscall_info *info = syscall_identify(tracee->arch, &member->call);
	struct travel_event event = { .kind = member->is_restart ? TRAVEL_RESTART
								 : TRAVEL_INSTRUCTION };
	long result = tracee_syscall_result(tracee);
	bool is_known;

	if (member->is_redirected && result > 0)
		result = deliver_output(member, result);
	is_known = log_outputs(member, &member->call, &event, result) && !writes_own_memory(member);
	if (changes_mappings(info->effect))
		is_known &= log_remap(member, &event, result);
	if (info->effect == SYSCALL_REGISTERS_RSEQ && result == 0)
		volatile_note_rseq(member);
	if (!is_known && result != -ENOSYS) {
		log_debug("time travel: system call %ld forces a snapshot", member->call.number);
		recording->counts.forced_by_calls++;
		recording->needs_snapshot = true;
		free(event.remap);
		event.remap = NULL;
	}
	log_state(member, &event, info->effect == SYSCALL_SETS_REGISTERS);
	member->call_state = CALL_NONE;
	member->is_redirected = false;
}

static bool holds_robust_mutex(struct thread *thread)
{
	addr_t head = 0, first;
	size_t size;

	return syscall(SYS_get_robust_list, thread->tracee.tid, &head, &size) < 0 ||
	       (head && (space_read(thread_space(thread), head, &first, sizeof(first)) < 0 ||
			 first != head));
}

void effects_before_exit(struct travel_thread *member)
{
	struct thread *thread = member->thread;
	struct injection injection;
	addr_t scratch;

	member->is_exit_known = false;
	if (holds_robust_mutex(thread) || injection_begin(&injection, &thread->tracee) < 0)
		return;
	member->is_exit_known =
		(scratch = injection_scratch(&injection)) &&
		injection_call(
			&injection,
			(struct syscall_call){ SYS_prctl, { PR_GET_TID_ADDRESS, scratch } }) == 0 &&
		space_read(thread_space(thread), scratch, &member->id_word, sizeof(addr_t)) == 0;
	injection_end(&injection);
}

void effects_of_exit(struct travel_thread *member)
{
	struct travel_event event = { .kind = TRAVEL_DEATH, .tid = member->thread->tracee.tid };

	if (member->is_exit_known && member->id_word)
		log_add_patch(member->recording, &event, range_at(member->id_word, sizeof(pid_t)));
	/* The kernel has been writing to it, and no check of memory will allow for that any more.
	 */
	log_add_patch(member->recording, &event,
		      range_at(member->registration.address, member->registration.size));
	log_event(member->recording, &event);
	member->recording->needs_snapshot |= !member->is_exit_known;
}

void effects_of_birth(struct travel_thread *child, struct travel_thread *parent)
{
	struct travel_event event = { .kind = TRAVEL_BIRTH };

	log_outputs(child, &parent->call, &event, 0);
	log_state(child, &event, true);
}
