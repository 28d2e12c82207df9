#include "client/capture/hit_collector.h"

#include <inttypes.h>
#include <string.h>

#include "client/probe/sample.h"
#include "protocol/traceframe.h"

enum {
	MOST_HITS = 1 << 21, /* of one thread; at that, the older half goes */
};

#define NO_MARK UINT64_MAX

enum note_kind {
	NOTE_GATE,
	NOTE_CALL,
	NOTE_TAIL_CALL,
	NOTE_VISITS,
};

/* The key is hashed as bytes, so it must have no padding. */
struct note_key {
	const void *subject;
	addr_t address;
	uint32_t tid, kind;
};

/* What one frame leaves for a later frame of its thread. */
struct note {
	struct note_key key;
	uint64_t number; /* a return address, or a count of visits */
	unsigned last_tracepoint;
	struct buffer values, operands;
	UT_hash_handle hh;
};

static struct note *find_note(struct hit_collector *collector, struct note_key key)
{
	struct note *note;

	HASH_FIND(hh, collector->notes, &key, sizeof(key), note);
	return note;
}

static struct note *make_note(struct hit_collector *collector, struct note_key key)
{
	struct note *note = find_note(collector, key);

	if (note || !(note = calloc(1, sizeof(*note))))
		return note;
	note->key = key;
	HASH_ADD(hh, collector->notes, key, sizeof(key), note);
	if (HASH_ADDED(note))
		return note;
	free(note);
	return NULL;
}

static void free_note(struct note *note)
{
	buffer_free(&note->values);
	buffer_free(&note->operands);
	free(note);
}

/* False if `note` is NULL. */
static bool drop_note(struct hit_collector *collector, struct note *note)
{
	if (!note)
		return false;
	HASH_DEL(collector->notes, note);
	free_note(note);
	return true;
}

static void drop_notes(struct hit_collector *collector)
{
	hash_drain(note, collector->notes)
		free_note(note);
}

static struct note_key key_of_call(const struct located_point *located, const struct sample *sample,
				   enum note_kind kind)
{
	return (struct note_key){ located->binding, sample->frame, (uint32_t)sample->tid, kind };
}

static struct note_key key_of_visits(pid_t tid, addr_t address)
{
	return (struct note_key){ NULL, address, (uint32_t)tid, NOTE_VISITS };
}

/* Several tracepoints can share an address, and a visit is counted by the first of them. */
static bool count_visit(struct hit_collector *collector, const struct located_point *located,
			const struct sample *sample, unsigned number, uint64_t *visit)
{
	struct note *note = make_note(collector, key_of_visits(sample->tid, located->address));

	if (!note)
		return false;
	note->number += note->number == 0 || number <= note->last_tracepoint;
	note->last_tracepoint = number;
	*visit = note->number;
	return true;
}

/* NULL for a thread that is not recorded. A stub that fails here fails the next request too. */
static hit_list *hits_of(struct hit_collector *collector, pid_t tid)
{
	struct followed_thread *thread = followed_find(collector->followed, tid);
	struct error ignored;

	if (!thread && collector->followed->is_replayed) {
		thread = followed_add(collector->followed, tid);
	} else if (!thread && !collector->has_listed) {
		collector->has_listed = true;
		followed_update(collector->followed, &ignored);
		thread = followed_find(collector->followed, tid);
	}
	return thread ? &thread->recorded->hits : NULL;
}

static bool add_hit(struct hit_collector *collector, const struct located_point *located,
		    const struct sample *sample, uint64_t visit)
{
	hit_list *hits = hits_of(collector, sample->tid);
	const char *name = probe_spec_name(&located->binding->request->spec);
	struct note *call = site_is_exit(&located->point->site)
				    ? find_note(collector, key_of_call(located, sample, NOTE_CALL))
				    : NULL;
	struct buffer *fields = &collector->fields;
	struct hit hit = { collector->sequence++, sample->tid, located->address,
			   sample->position,	  visit,       NULL };

	if (!sample_passes(located->point, sample,
			   call ? scanner_of_buffer(&call->operands) : scanner_of(""))) {
		drop_note(collector, call);
		return true;
	}
	buffer_clear(fields);
	buffer_add(fields, name, strlen(name) + 1);
	sample_add_values(fields, located->point, sample,
			  call ? scanner_of_buffer(&call->values) : scanner_of(""));
	buffer_add_char(fields, '\0');
	drop_note(collector, call);
	if (!hits) {
		collector->followed->recording->lost_hits++;
		return true;
	}
	if (hits->count == MOST_HITS) {
		hit_list_drop_oldest(hits, MOST_HITS / 2);
		collector->followed->recording->lost_hits += MOST_HITS / 2;
	}
	return !fields->failed && hit_list_add(hits, hit, scanner_of_buffer(fields));
}

static bool note_call(struct hit_collector *collector, const struct located_point *located,
		      const struct sample *sample, enum note_kind kind)
{
	struct note *note = make_note(collector, key_of_call(located, sample, kind));

	if (!note)
		return false;
	note->number = sample->return_address;
	buffer_clear(&note->values);
	buffer_clear(&note->operands);
	buffer_add(&note->operands, sample->operands.next, scanner_left(&sample->operands));
	if (kind == NOTE_CALL)
		sample_add_values(&note->values, located->point, sample, scanner_of(""));
	return !note->values.failed && !note->operands.failed;
}

/* Reaching the caller is a probed function's exit only if that frame left by a tail call. */
static bool take_exit(struct hit_collector *collector, const struct located_point *located,
		      const struct sample *sample, uint64_t visit)
{
	struct note *tail_call = find_note(collector, key_of_call(located, sample, NOTE_TAIL_CALL));

	if (located->is_landing && (!tail_call || tail_call->number != located->address))
		return true;
	drop_note(collector, tail_call);
	return add_hit(collector, located, sample, visit);
}

/* False if memory ran out. */
static bool take_frame(struct hit_collector *collector, const struct located_point *located,
		       unsigned number, struct scanner blocks)
{
	const struct site *site = &located->point->site;
	struct sample sample = sample_scan(blocks);
	uint64_t visit = HIT_UNPLACED;

	/* The visits at which a condition was false have left no frame to count. */
	if (sample.position == NO_MARK && !probe_point_test(located->point) &&
	    !count_visit(collector, located, &sample, number, &visit))
		return false;
	if (site->needs_gate &&
	    !drop_note(collector, find_note(collector, key_of_call(located, &sample, NOTE_GATE))))
		return true;
	if (located->is_landing || site->role == SITE_RETURN)
		return take_exit(collector, located, &sample, visit);
	if (site->role == SITE_HIT)
		return add_hit(collector, located, &sample, visit);
	return note_call(collector, located, &sample,
			 site->role == SITE_GATE   ? NOTE_GATE
			 : site->role == SITE_CALL ? NOTE_CALL
						   : NOTE_TAIL_CALL);
}

struct run_state {
	uint64_t created, kept;
	bool has_failed;
};

static int ask_state(struct remote *remote, struct run_state *state, struct error *error)
{
	int status = remote_ask(remote, error, "qTStatus");
	struct scanner reply = remote_reply(remote);

	*state = (struct run_state){ 0 };
	while (status == 0 && !scan_end(&reply)) {
		struct scanner field = scan_field(&reply, ';');

		if (scan_literal(&field, "tcreated:"))
			scan_hex(&field, &state->created);
		else if (scan_literal(&field, "tframes:"))
			scan_hex(&field, &state->kept);
		else
			state->has_failed |=
				scan_literal(&field, "terror:") || scan_literal(&field, "tfull:");
	}
	return status == 0 && state->kept > state->created
		       ? remote_bad_reply(remote, "qTStatus", error)
		       : status;
}

/* Takes the whole frames out of `bytes`, but passes over the first `*skipped`. */
static int take_frames(struct hit_collector *collector, const struct tracepoints *tracepoints,
		       struct buffer *bytes, uint64_t *skipped, struct error *error)
{
	struct scanner rest = scanner_of_buffer(bytes), ahead = rest, blocks;
	unsigned number;

	for (; traceframe_scan(&ahead, &number, &blocks); rest = ahead) {
		const struct located_point *located = tracepoints_find(tracepoints, number);

		if (!located)
			return error_set(
				error, -EPROTO,
				"the stub has a frame of tracepoint %u, which was never set",
				number);
		if (*skipped > 0)
			--*skipped;
		else if (!take_frame(collector, located, number, blocks))
			return error_no_memory(error);
	}
	buffer_drop_front(bytes, bytes->size - scanner_left(&rest));
	return 0;
}

static int read_frames(struct hit_collector *collector, const struct tracepoints *tracepoints,
		       struct remote *remote, uint64_t skipped, struct error *error)
{
	struct buffer bytes = { 0 };
	int status;

	while ((status = remote_ask(remote, error, "qTBuffer:%" PRIx64 ",%zx",
				    collector->bytes_taken, remote->packet_size / 2)) == 0) {
		struct scanner reply = remote_reply(remote);

		if (scan_equals(&reply, "l"))
			break;
		collector->bytes_taken += scanner_left(&reply) / 2;
		if (collector->bytes_taken > TRACEPOINTS_BUFFER_SIZE ||
		    !scan_hex_bytes(&reply, &bytes) || !scan_end(&reply))
			status = remote_bad_reply(remote, "qTBuffer", error);
		status = status ?: take_frames(collector, tracepoints, &bytes, &skipped, error);
		if (status < 0)
			break;
	}
	buffer_free(&bytes);
	return status;
}

/* Offsets into the stub's buffer shift once it wraps, so it is then read whole and restarted. */
int hit_collector_take(struct hit_collector *collector, const struct tracepoints *tracepoints,
		       struct error *error)
{
	struct target *target = collector->followed->target;
	struct remote *remote = &target->remote;
	uint64_t dropped, skipped = 0;
	struct run_state state;
	int status;

	if (!tracepoints->is_running)
		return 0;
	if ((status = ask_state(remote, &state, error)) < 0)
		return status;
	collector->followed->recording->has_failed_probes |= state.has_failed;
	if (state.created == collector->frames_taken)
		return 0;
	if ((dropped = state.created - state.kept) > 0)
		collector->bytes_taken = 0;
	if (dropped > collector->frames_taken) {
		collector->followed->recording->lost_hits += dropped - collector->frames_taken;
		drop_notes(collector);
	} else if (dropped > 0) {
		skipped = collector->frames_taken - dropped;
	}
	collector->has_listed = !target->tid;
	status = read_frames(collector, tracepoints, remote, skipped, error);
	collector->frames_taken = state.created;
	if (status < 0 || dropped == 0 || !target->tid)
		return status;
	collector->frames_taken = collector->bytes_taken = 0;
	return remote_order(remote, error, "QTStart");
}

static int ask_ages(struct remote *remote, struct hit *first, const struct hit *end,
		    struct error *error)
{
	struct buffer marks = { 0 };
	struct scanner reply;
	int status;

	for (const struct hit *hit = first; hit < end; hit++)
		buffer_printf(&marks, "%c%" PRIx64, hit == first ? ':' : ';', hit->age);
	status = remote_ask(remote, error, "qTAge%s", buffer_string(&marks));
	buffer_free(&marks);
	reply = status == 0 ? remote_reply(remote) : scanner_of("");
	for (struct hit *hit = first; hit < end; hit++) {
		struct scanner age = scan_field(&reply, ';');

		if (!scan_hex(&age, &hit->age))
			hit->age = HIT_UNPLACED;
	}
	return target_refused(status) ? 0 : status;
}

/* A thread that stands at a probe has been counted there, though its trace does not show it. */
static int place_by_visits(struct hit_collector *collector, struct target *target, struct hit *hit,
			   const struct hit *end, struct error *error)
{
	addr_t pc = 0;
	int status = target_read_pc(target, &pc, error);

	for (; hit < end; hit++) {
		struct note *note = find_note(collector, key_of_visits(hit->tid, hit->address));

		hit->later_visits = note && hit->later_visits != HIT_UNPLACED && hit->address != pc
					    ? note->number - hit->later_visits
					    : HIT_UNPLACED;
	}
	return target_refused(status) ? 0 : status;
}

int hit_collector_place(struct hit_collector *collector, hit_list *hits, uint64_t first,
			struct error *error)
{
	struct target *target = collector->followed->target;
	size_t index = hit_list_find(hits, first);
	size_t batch = target->remote.packet_size / (2 * sizeof(uint64_t) + 2);
	int status = 0;

	if (index < hits->count && hits->items[index].age == NO_MARK)
		return place_by_visits(collector, target, &hits->items[index],
				       hits->items + hits->count, error);
	for (; index < hits->count && status == 0; index += MAX(batch, 1))
		status = ask_ages(&target->remote, &hits->items[index],
				  hits->items + MIN(index + MAX(batch, 1), hits->count), error);
	return status;
}

void hit_collector_reset(struct hit_collector *collector)
{
	drop_notes(collector);
	buffer_free(&collector->fields);
	collector->frames_taken = collector->bytes_taken = 0;
}
