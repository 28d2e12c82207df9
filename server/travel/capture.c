#include "server/travel/capture.h"

#include <inttypes.h>
#include <limits.h>
#include <sched.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/file.h"
#include "server/process/breakpoint.h"
#include "server/ptrace/inject.h"
#include "server/ptrace/pagemap.h"
#include "server/ptrace/status.h"
#include "server/travel/log.h"
#include "server/travel/outputs.h"
#include "server/travel/volatile.h"

enum {
	SHORTEST_INTERVAL = 20000000, /* in nanoseconds */
	RUN_PER_COST = 12,	      /* how much longer than it took the program runs after one */
	COPY_ON_WRITE_COST = 2000,    /* in nanoseconds, for each page */
	/* Less than this is quick to replay. */
	FEWEST_TICKS = 20000000,
	FEWEST_EVENTS = 1000,
	SHARE_OF_LIMIT = 8,	      /* that one interval's log may take */
	LONGEST_REAPING = 2000000000, /* in nanoseconds */
};

/* A sanitizer's shadow memory would take minutes to scan. */
static const uint64_t largest_scan = UINT64_C(256) << 30;

struct survey {
	struct recording *recording;
	pid_t tid;
	struct memory_check *check;
	struct snapshot *snapshot; /* NULL if only the check is wanted */
	range_list unforked, shared;
	uint64_t resident_pages, written_pages, saved_bytes;
	bool has_new_volatile, has_failed;
};

static bool note_page(void *context, addr_t address, bool is_exclusive)
{
	struct survey *survey = context;

	survey->resident_pages++;
	survey->written_pages += is_exclusive;
	return !is_exclusive || ranges_add(&survey->check->written, range_at(address, PAGE_BYTES));
}

static struct blob *same_as_before(const struct timeline *timeline, struct range range,
				   const struct blob *blob)
{
	const struct interval *interval = timeline_newest(timeline);
	const struct saved_region *old;
	size_t end = interval ? array_lower_bound(&interval->snapshot.regions, each,
						  each->range.start <= range.start)
			      : 0;

	if (end == 0)
		return NULL;
	old = &interval->snapshot.regions.items[end - 1];
	return old->range.start == range.start && old->blob && old->blob->size == blob->size &&
			       memcmp(old->blob->bytes, blob->bytes, blob->size) == 0
		       ? old->blob
		       : NULL;
}

static void save_region(struct survey *survey, struct saved_region region, bool copies)
{
	struct recording *recording = survey->recording;
	struct blob *blob = copies ? blob_create(NULL, range_size(region.range)) : NULL, *old;

	if (blob) {
		blob->size = space_read_some(recording->space, region.range.start, blob->bytes,
					     blob->size);
		if ((old = same_as_before(&recording->timeline, region.range, blob))) {
			blob_release(blob);
			blob = blob_retain(old);
		} else {
			survey->saved_bytes += blob->size;
		}
	}
	region.blob = blob;
	if ((blob || !copies) && array_push(&survey->snapshot->regions, region))
		return;
	blob_release(blob);
	survey->has_failed = true;
}

/* V8 keeps gigabytes from forks, and uses little of them. */
static void save_used_pages(struct survey *survey, const struct mapping *mapping)
{
	range_list pages = { 0 };

	save_region(survey,
		    (struct saved_region){ mapping->range, .protection = mapping->protection },
		    false);
	survey->has_failed |= pagemap_list_private(survey->tid, mapping->range, &pages) < 0;
	array_for_each(range, &pages)
		save_region(survey, (struct saved_region){ *range, .is_part = true }, true);
	array_free(&pages);
}

static void save_mapping(struct survey *survey, const struct mapping *mapping, bool was_volatile)
{
	struct recording *recording = survey->recording;
	bool is_unforked = ranges_overlap(&survey->unforked, mapping->range);
	unsigned file = 0;
	enum backing backing =
		was_volatile ? BACKING_VOLATILE
			     : backing_of(&recording->timeline.files, survey->tid, mapping, &file);

	if (file) {
		survey->has_failed |=
			!array_push(&survey->snapshot->files,
				    (struct placement){ 0, mapping->range, file, mapping->offset });
		log_placement(recording, mapping, file);
	}
	/* It becomes volatile if it is made writable, so the stub must see that call. */
	if (mapping->is_shared)
		source_watch(&recording->cache.source, mapping->range);
	if (backing == BACKING_KERNEL) {
		volatile_add_kernel(recording, mapping->range);
	} else if (backing == BACKING_VOLATILE) {
		survey->has_new_volatile |= !was_volatile;
		save_region(survey,
			    (struct saved_region){ mapping->range,
						   .protection = volatile_add(recording, mapping) },
			    volatile_is_copied(mapping->range));
		survey->has_failed |= !ranges_add(&survey->shared, mapping->range);
	} else if (is_unforked && !mapping->inode) {
		save_used_pages(survey, mapping);
	} else if (is_unforked || backing == BACKING_COPIED_FILE) {
		save_region(
			survey,
			(struct saved_region){ mapping->range, .protection = mapping->protection },
			true);
	}
}

static bool visit_mapping(void *context, const struct mapping *mapping)
{
	struct survey *survey = context;
	struct recording *recording = survey->recording;
	const struct arena *arena = &recording->workspace.arena;
	bool was_volatile =
		mapping->inode && ranges_overlap(&recording->volatile_ranges, mapping->range);

	if (range_overlaps(mapping->range, arena->cache) ||
	    range_overlaps(mapping->range, arena->areas))
		return false;
	if (strcmp(mapping->name, "[vdso]") == 0)
		recording->timeline.mode.vdso = mapping->range;
	if (survey->snapshot)
		save_mapping(survey, mapping, was_volatile);
	if (!mapping->is_shared && !was_volatile && (mapping->protection & PROT_WRITE) &&
	    range_size(mapping->range) <= largest_scan)
		survey->has_failed |=
			pagemap_each_private(survey->tid, mapping->range, note_page, survey) < 0;
	return survey->has_failed;
}

/* The mappings that have MADV_DONTFORK or MADV_WIPEONFORK. */
static bool find_unforked(struct survey *survey)
{
	const struct arena *arena = &survey->recording->workspace.arena;
	struct range range = { 0 }, named;
	struct buffer text = { 0 };
	bool is_done = file_read(&text, "/proc/%d/smaps", survey->tid) == 0;
	char *rest = is_done ? (char *)buffer_string(&text) : NULL, *end;

	for (char *line; is_done && (line = strsep(&rest, "\n"));) {
		named.start = strtoull(line, &end, 16);
		if (*end == '-')
			range = (struct range){ named.start, strtoull(end + 1, NULL, 16) };
		else if (strncmp(line, "VmFlags:", strlen("VmFlags:")) == 0 &&
			 (strstr(line, " dc") || strstr(line, " wf")) &&
			 !range_overlaps(range,
					 (struct range){ arena->areas.start, arena->cache.end }))
			is_done = ranges_add(&survey->unforked, range);
	}
	buffer_free(&text);
	survey->recording->may_have_unforked = survey->unforked.count > 0;
	return is_done;
}

/* The kernel writes to these at moments of its own. */
static void find_unsettled(struct survey *survey)
{
	struct recording *recording = survey->recording;
	struct memory_check *check = survey->check;
	struct travel_thread *member;

	DL_FOREACH(recording->members, member) {
		survey->has_failed |=
			!ranges_add(&check->unsettled, range_at(member->registration.address,
								member->registration.size));
		if (member->call_state != CALL_NONE &&
		    !outputs_of_call(recording->space->arch, &recording->space->memory,
				     &member->call, LONG_MAX, &check->unsettled))
			check->written.count = 0;
	}
	ranges_merge(&check->unsettled);
}

static bool run_survey(struct survey *survey)
{
	if (survey->snapshot && survey->recording->may_have_unforked && !find_unforked(survey))
		return false;
	if (mappings_search(survey->tid, visit_mapping, survey) != -ENOENT)
		return false;
	find_unsettled(survey);
	return !survey->has_failed;
}

bool capture_check(struct recording *recording, struct memory_check *check)
{
	struct thread *thread = process_live_thread(recording->process);

	return thread &&
	       run_survey(&(struct survey){ recording, thread->tracee.tid, .check = check });
}

bool capture_threads(struct recording *recording, thread_state_list *threads)
{
	struct travel_thread *member;

	DL_FOREACH(recording->members, member) {
		struct thread_state state = { member->thread->tracee.tid, member->known, NULL };

		if (member->thread->tracee.state >= TRACEE_EXITING)
			continue;
		state.extended = thread_is_stopped(member->thread) ? member_read_extended(member)
								   : blob_retain(member->extended);
		if (!state.extended || !array_push(threads, state)) {
			blob_release(state.extended);
			return false;
		}
	}
	return true;
}

static void reap_zombies(struct timeline *timeline, struct injection *injection)
{
	for (size_t i = timeline->zombies.count; i-- > 0;)
		if (injection_call(injection,
				   (struct syscall_call){ SYS_wait4,
							  { (uint64_t)timeline->zombies.items[i], 0,
							    __WCLONE | WNOHANG } }) != 0)
			array_swap_remove(&timeline->zombies, i);
}

/* After unshare(CLONE_NEWPID), the first child would become the new namespace's init. */
static bool forks_into_own_namespace(pid_t tid)
{
	struct buffer own = { 0 }, childrens = { 0 };
	bool is_same = file_read_link(&own, "/proc/%d/ns/pid", tid) < 0 ||
		       (file_read_link(&childrens, "/proc/%d/ns/pid_for_children", tid) == 0 &&
			strcmp(buffer_string(&own), buffer_string(&childrens)) == 0);

	buffer_free(&own);
	buffer_free(&childrens);
	return is_same;
}

/*
 * A snapshot of a program that the stub has launched is the stub's child. Any other is the
 * program's, with no exit signal, which hides it from wait() and SIGCHLD.
 */
static int fork_program(struct travel_thread *member, struct snapshot *snapshot)
{
	struct tracee *tracee = &member->thread->tracee;
	uint64_t flags = CLONE_FILES |
			 (status_read(tracee->tid).parent == (uint64_t)getpid() ? CLONE_PARENT : 0);
	struct injection injection;
	int status = forks_into_own_namespace(tracee->tid) ? injection_begin(&injection, tracee)
							   : -EXDEV;
	struct general *general;
	addr_t borrowed;
	long result;

	if (status < 0)
		return status;
	/* Its registers must not lead into the area, whose contents are about to change. */
	registers_flush(tracee);
	borrowed = tracee->memory->borrowed_code;
	if (member->area.view && !tracee_will_restart_syscall(tracee) &&
	    (general = registers_edit(tracee, REGSET_GENERAL)))
		tracee->memory->borrowed_code = travel_prepare_rescue(
			member->recording->cache.jit, general, member->area.view,
			member->area.address, injection.blocked);
	reap_zombies(&member->recording->timeline, &injection);
	result = injection_call(&injection, (struct syscall_call){ SYS_clone, { flags } });
	tracee->memory->borrowed_code = borrowed;
	status = injection.child ? replica_adopt(&snapshot->replica, tracee, injection.child)
				 : (int)MIN(result, -1);
	snapshot->child = result > 0 && !(flags & CLONE_PARENT) ? (pid_t)result : 0;
	injection_end(&injection);
	return status;
}

/* It lets go of the program's files, shared memory, process group and breakpoints. */
static int isolate(struct survey *survey)
{
	struct replica *replica = &survey->snapshot->replica;
	struct space *space = survey->recording->space;
	long status = replica_close_files(replica);
	uint8_t code[ARCH_MAX_BREAKPOINT_SIZE];

	REPLICA_CALL(replica, SYS_setsid, 0);
	array_for_each(range, &survey->shared)
		status = status
				 ?: REPLICA_CALL(replica, SYS_munmap, range->start,
						 range_size(*range));
	array_for_each(breakpoint, &space->breakpoints)
		if ((*breakpoint)->is_inserted && space_read(space, (*breakpoint)->address, code,
							     space->arch->breakpoint_size) == 0)
			memory_write(&replica->memory, (*breakpoint)->address, code,
				     space->arch->breakpoint_size);
	replica_offer_to_oom_killer(replica);
	return (int)status;
}

static void add_to_timeline(struct survey *survey)
{
	struct recording *recording = survey->recording;
	struct timeline *timeline = &recording->timeline;
	const struct interval *newest = timeline_newest(timeline);
	uint64_t still_shared = survey->resident_pages - survey->written_pages;
	uint64_t kept = recording->resident_pages - MIN(recording->resident_pages, still_shared);

	timeline_charge_snapshot(timeline,
				 (newest ? newest->snapshot_size : 0) + kept * PAGE_BYTES);
	recording->snapshot_cost = newest ? kept * COPY_ON_WRITE_COST : 0;
	recording->resident_pages = survey->resident_pages;
	recording->counts.snapshots++;
	survey->snapshot->private_size = survey->resident_pages * PAGE_BYTES;
	if (!timeline_add_snapshot(timeline, survey->snapshot,
				   recording->needs_snapshot || survey->has_new_volatile)) {
		recording_expect(recording, false);
		return;
	}
	recording->needs_snapshot = false;
	timeline_charge_snapshot(timeline, survey->saved_bytes);
	if (recording->choose_limit)
		recording->choose_limit(recording);
	if (timeline_trim(timeline) && !recording->has_said_full) {
		recording->has_said_full = true;
		recording_say(recording,
			      "the history is full, so its oldest part is dropped from now on");
	}
}

static int take(struct travel_thread *member)
{
	struct recording *recording = member->recording;
	struct snapshot snapshot = { .rseq = member->registration };
	struct survey survey = { recording, member->thread->tracee.tid, &snapshot.check,
				 .snapshot = &snapshot };
	struct travel_thread *each;
	int status;

	DL_FOREACH(recording->members, each)
		if (thread_is_stopped(each->thread) && !recording->needs_snapshot)
			log_edits(each);
	log_check(recording);
	snapshot.rseq_fields = blob_read(&recording->space->memory,
					 range_at(snapshot.rseq.address, snapshot.rseq.size));
	status = run_survey(&survey) && capture_threads(recording, &snapshot.threads) ? 0 : -ENOMEM;
	status = status ?: fork_program(member, &snapshot) ?: isolate(&survey);
	if (status == 0) {
		add_to_timeline(&survey);
	} else {
		if (snapshot.child)
			(void)array_push(&recording->timeline.zombies, snapshot.child);
		snapshot_free(&snapshot);
	}
	/* Fragments of volatile code are logged as they are made, so each interval makes its own.
	 */
	array_for_each(range, &recording->volatile_code)
		links_drop_range(&recording->cache, *range);
	array_free(&survey.unforked);
	array_free(&survey.shared);
	return status;
}

static bool is_due(struct recording *recording, uint64_t now)
{
	const struct timeline *timeline = &recording->timeline;
	const struct interval *newest = timeline_newest(timeline);

	if (newest->log_size > timeline->limit / SHARE_OF_LIMIT)
		return true;
	if (now < recording->snapshot_time)
		return false;
	recording->snapshot_time = now + SHORTEST_INTERVAL;
	return timeline->clock - newest->start >= FEWEST_TICKS ||
	       newest->events.count >= FEWEST_EVENTS;
}

/* Older snapshots hold the memory and the processes that a new one may need. */
static int take_making_room(struct travel_thread *member)
{
	struct recording *recording = member->recording;
	struct timeline *timeline = &recording->timeline;
	int status = take(member);

	if ((status != -ENOMEM && status != -EAGAIN && status != -EMFILE) || !timeline->intervals)
		return status;
	recording_say(recording, "the history is shortened, because a snapshot failed: %s",
		      strerror(-status));
	timeline->most_snapshots = MAX(timeline->snapshot_count / 2, 1);
	timeline_trim(timeline);
	if (take(member) == 0 || !recording->needs_snapshot)
		return 0;
	capture_drop_all(recording, member->thread);
	return take(member);
}

int capture_if_due(struct travel_thread *member, struct error *error)
{
	struct recording *recording = member->recording;
	uint64_t start = clock_now(), end;
	int status;

	if (recording->is_abandoned || recording->process->leak_checker.tid ||
	    (!recording->needs_snapshot && !is_due(recording, start)))
		return 0;
	if (held_files_have_changed(&recording->timeline.files))
		recording_start_afresh(recording, "a file that the program had mapped has changed");
	status = take_making_room(member);
	end = clock_now();
	recording->snapshot_time =
		end +
		MAX(RUN_PER_COST * (recording->snapshot_cost + end - start), SHORTEST_INTERVAL);
	if (status == -EXDEV)
		return error_set(error, status, "its children go to another PID namespace");
	if (status < 0 && status != -ESRCH && thread_is_stopped(member->thread))
		return error_system(error, status, "a snapshot cannot be taken");
	return 0;
}

void capture_drop_all(struct recording *recording, struct thread *injectable)
{
	struct timeline *timeline = &recording->timeline;
	struct injection injection;

	timeline_clear(timeline);
	recording->needs_snapshot = true;
	if (timeline->zombies.count == 0 || !injectable ||
	    injection_begin(&injection, &injectable->tracee) < 0)
		return;
	/* The program can reap each only after the stub has, which it does in any wait. */
	for (uint64_t deadline = clock_now() + LONGEST_REAPING;
	     timeline->zombies.count > 0 && clock_now() < deadline;)
		reap_zombies(timeline, &injection);
	injection_end(&injection);
}
