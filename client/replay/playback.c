#include "client/replay/playback.h"

#include <inttypes.h>

#include "base/clock.h"
#include "client/capture/histories.h"
#include "client/capture/hit_collector.h"
#include "client/capture/probes.h"
#include "client/export/progress.h"
#include "client/recording/retention.h"
#include "protocol/thread_id.h"

enum {
	MOST_WRITES = 1 << 21, /* at that, the older half goes */
	MILLISECOND = 1000 * 1000,
};

struct playback {
	struct replayer *replayer;
	const struct playback_request *request;
	struct followed_process *process;
	struct error *error;

	struct code_map code;	/* as it is at this moment */
	struct code_map *shown; /* the recording's copy of that, or NULL */
	struct probes probes;
	struct hit_collector collector;
	bool is_over;
};

static struct remote *remote_of(const struct playback *playback)
{
	return &playback->replayer->target.remote;
}

static int malformed(const struct playback *playback)
{
	return error_set(playback->error, -EPROTO, "the stub's account of the replay is malformed");
}

static bool scan_next(struct scanner *text, uint64_t *number)
{
	return scan_hex(text, number) && (scan_char(text, ',') || scan_end(text));
}

static bool place_code(struct code_map *map, struct region new)
{
	struct code_map old = *map;
	bool has_memory = true;

	map->regions = (__typeof__(map->regions)){ 0 };
	array_for_each(region, &old.regions)
		if (region->range.start < new.range.start)
			has_memory &= array_push(
				&map->regions,
				(struct region){ { region->range.start,
						   MIN(region->range.end, new.range.start) },
						 region->image,
						 region->offset,
						 NULL });
	has_memory &= !new.image || array_push(&map->regions, new);
	array_for_each(region, &old.regions) {
		addr_t start = MAX(region->range.start, new.range.end);

		if (start < region->range.end)
			has_memory &= array_push(
				&map->regions,
				(struct region){ { start, region->range.end },
						 region->image,
						 region->offset + (start - region->range.start),
						 NULL });
	}
	array_free(&old.regions);
	return has_memory;
}

static int take_code(struct playback *playback, struct scanner text)
{
	const struct saved_history *replay = &playback->process->recorded->replay;
	uint64_t start, size, number, offset;

	if (!scan_next(&text, &start) || !scan_next(&text, &size) || !scan_next(&text, &number) ||
	    !scan_next(&text, &offset) || number > replay->images.count)
		return malformed(playback);
	playback->shown = NULL;
	if (size > 0 &&
	    !place_code(&playback->code,
			(struct region){ range_at(start, size),
					 number ? replay->images.items[number - 1] : NULL, offset,
					 NULL }))
		return error_no_memory(playback->error);
	if (!playback->probes.requests)
		return 0;
	return probes_withdraw(&playback->probes, range_at(start, size), playback->error)
		       ?: probes_update(&playback->probes, &playback->code, playback->error);
}

static int take_breakpoint(struct playback *playback, struct scanner text)
{
	struct target *target = &playback->replayer->target;
	addr_t pc;
	pid_t tid;

	if (!scan_pid(&text, &tid))
		return malformed(playback);
	return MIN(target_select(target, tid, playback->error)
			   ?: target_read_pc(target, &pc, playback->error)
			   ?: probes_take_breakpoint(&playback->probes, pc, playback->error), 0);
}

static struct recorded_thread *thread_of(struct playback *playback, pid_t tid)
{
	struct followed_thread *thread =
		followed_find(playback->process, tid) ?: followed_add(playback->process, tid);

	return thread ? thread->recorded : NULL;
}

static int take_end(struct playback *playback, struct scanner text)
{
	playback->is_over = true;
	for (uint64_t tid; scan_next(&text, &tid);) {
		struct followed_thread *thread = followed_find(playback->process, (pid_t)tid);

		if (thread)
			thread->recorded->has_unplayed_past = true;
	}
	return 0;
}

static struct code_map *show_code(struct playback *playback)
{
	if (playback->shown)
		return playback->shown;
	playback->shown = recording_add_map(playback->process->recording, playback->code.program,
					    playback->replayer->target.cpu);
	array_for_each(region, &playback->code.regions)
		if (playback->shown && !array_push(&playback->shown->regions, *region))
			playback->shown = NULL;
	return playback->shown;
}

static int take_write(struct playback *playback, struct scanner text)
{
	struct write_list *writes = playback->request->writes;
	size_t size = range_size(playback->request->watched);
	struct recorded_write write = { .map = show_code(playback) };
	struct buffer bytes = { 0 };
	bool is_sound = scan_next(&text, &write.moment) && scan_pid(&text, &write.tid) &&
			scan_char(&text, ',') && scan_next(&text, &write.pc) &&
			scan_hex_bytes(&text, &bytes) && size > 0 && bytes.size == 2 * size;

	if (is_sound) {
		memcpy(write.old, bytes.data, size);
		memcpy(write.new, bytes.data + size, size);
	}
	buffer_free(&bytes);
	if (!is_sound)
		return malformed(playback);
	if (writes->newest.count == MOST_WRITES) {
		writes->newest.count = MOST_WRITES / 2;
		writes->dropped += MOST_WRITES / 2;
		memcpy(writes->newest.items, writes->newest.items + MOST_WRITES / 2,
		       MOST_WRITES / 2 * sizeof(write));
	}
	return write.map && array_push(&writes->newest, write) ? 0
							       : error_no_memory(playback->error);
}

static int take_histories(struct playback *playback)
{
	struct kept_histories histories;
	int status = histories_list(remote_of(playback), playback->process->pid, &histories,
				    playback->error);

	array_for_each(history, &histories.list) {
		struct recorded_thread *thread = thread_of(playback, history->tid);
		struct kept_history named = *history;

		named.program = playback->code.program;
		if (thread)
			followed_rename(followed_find(playback->process, history->tid),
					scanner_of(history->name));
		status = status
				 ?: thread ? history_fetch(&playback->replayer->fetcher, &named,
							   thread, playback->error)
					   : error_no_memory(playback->error);
	}
	histories_free(&histories);
	return status;
}

/* What a batch has collected is taken before its pause, which may change the code. */
static int take_batch(struct playback *playback, struct scanner reply)
{
	struct scanner pause = scan_field(&reply, ';');
	int status = hit_collector_take(&playback->collector, &playback->probes.tracepoints,
					playback->error);

	if (status == 0 && playback->request->reach > 0)
		status = take_histories(playback);
	while (status == 0 && !scan_end(&reply))
		status = take_write(playback, scan_field(&reply, ';'));
	if (status < 0 || scan_literal(&pause, "room:"))
		return status;
	if (scan_literal(&pause, "code:"))
		return take_code(playback, pause);
	if (scan_literal(&pause, "break:"))
		return take_breakpoint(playback, pause);
	return scan_literal(&pause, "end:") ? take_end(playback, pause) : malformed(playback);
}

static int advance(struct playback *playback)
{
	uint64_t deadline = playback->request->deadline, now = clock_now();
	struct remote *remote = remote_of(playback);
	struct buffer reply = { 0 };
	int status;

	if (deadline && now + MILLISECOND >= deadline)
		return error_set(playback->error, -ETIMEDOUT, "the replay takes too long");
	if (deadline)
		remote->timeout = (int)((deadline - now) / MILLISECOND);
	progress_show("replaying process %d", playback->process->pid);
	if ((status = remote_ask(remote, playback->error, "vPlayback")) < 0)
		return status;
	buffer_add(&reply, remote->reply.data, remote->reply.size);
	status = take_batch(playback, scanner_of_buffer(&reply));
	buffer_free(&reply);
	return status;
}

static int start(struct playback *playback)
{
	const struct playback_request *request = playback->request;
	struct target *target = &playback->replayer->target;
	bool needs_code = playback->probes.requests || request->writes;
	unsigned flags = (needs_code ? PLAYBACK_TELLS_CODE : 0) |
			 (request->stays_near ? PLAYBACK_STAYS_NEAR : 0) |
			 (playback->process->recording->format == FORMAT_BTS ? PLAYBACK_IN_BTS : 0);
	int status = target_describe(target, playback->error);

	playback->code.program = (char *)buffer_string(&target->program);
	playback->code.cpu = target->cpu;
	array_for_each(thread, &playback->process->recording->threads)
		if ((*thread)->process == playback->process->recorded && !(*thread)->loss &&
		    !followed_adopt(playback->process, *thread))
			return error_no_memory(playback->error);
	return status
		       ?: remote_order(&target->remote, playback->error,
				       "QPlayback:%x,%" PRIx64 ",%" PRIx64 ",%" PRIx64 ",%" PRIx64
				       "%s%.0x",
				       flags, request->reach, request->end, request->watched.start,
				       range_size(request->watched), request->tid ? "," : "",
				       (unsigned)request->tid);
}

static void discard(const struct followed_process *process)
{
	for (const struct followed_thread *thread = process->threads; thread;
	     thread = thread->hh.next) {
		piece_list *pieces = &thread->recorded->pieces;

		retention_drop_pieces(process->recording, pieces, pieces->count);
	}
}

int playback_run(struct replayer *replayer, struct recorded_process *process,
		 const struct playback_request *request, struct error *error)
{
	struct target *target = &replayer->target;
	struct followed_process *followed = malloc(sizeof(*followed));
	struct playback playback = { replayer,
				     request,
				     followed,
				     error,
				     .probes = { target, request->probes,
						 .breakpoints.target = target, .has_begun = true },
				     .collector.followed = followed };
	int status;

	if (!followed)
		return error_no_memory(error);
	*followed = (struct followed_process){ process->pid,
					       target,
					       replayer->fetcher.recording,
					       process,
					       .code.fetcher = &replayer->fetcher,
					       .is_replayed = true };
	followed->recording->folder.is_read_only = true;
	for (status = start(&playback); status == 0 && !playback.is_over;)
		status = advance(&playback);
	progress_end();
	if (status < 0)
		discard(followed);
	if (request->probes)
		probes_reset(&playback.probes);
	hit_collector_reset(&playback.collector);
	array_free(&playback.code.regions);
	followed_free(followed);
	return status;
}

int playback_read_code(struct replayer *replayer, struct recorded_process *process,
		       struct code_map **map, struct error *error)
{
	struct followed_process followed = { .recording = replayer->fetcher.recording,
					     .recorded = process };
	struct playback playback = { replayer, .process = &followed, .error = error };
	struct remote *remote = remote_of(&playback);
	int status = target_describe(&replayer->target, error)
			     ?: remote_ask(remote, error, "qReplayCode");

	playback.code.program = (char *)buffer_string(&replayer->target.program);
	for (struct scanner reply = remote_reply(remote); status == 0 && !scan_end(&reply);) {
		struct scanner field = scan_field(&reply, ';');

		if (scan_literal(&field, "code:"))
			status = take_code(&playback, field);
	}
	if (status == 0 && !(*map = show_code(&playback)))
		status = error_no_memory(error);
	array_free(&playback.code.regions);
	return status;
}

static int try_probe(struct probe_request *probe, struct image *image, bool is_program,
		     struct error *error)
{
	struct binding *binding = NULL;
	int status = image_module(image, error)
			     ? binding_create(probe, image, 0, is_program, NULL, &binding, error)
			     : -EBADMSG;

	if (binding)
		binding_free(binding);
	probe->is_in_program = false;
	return status;
}

static bool is_program(const struct recorded_process *process, const struct image *image)
{
	return process->snapshot_map ? strcmp(image->path, process->snapshot_map->program) == 0
				     : !strstr(basename(image->path), ".so") && *image->path == '/';
}

/* Programs come first, as a mistake in a probe of one is an error even if a library has the name.
 */
static int check_probe(struct recording *recording, struct probe_request *probe,
		       struct error *error)
{
	int status = 0;

	for (int in_programs = 1; in_programs >= 0; in_programs--)
		array_for_each(process, &recording->processes)
			array_for_each(image, &(*process)->replay.images)
				if (!probe->was_found && (in_programs || status == 0) &&
				    is_program(*process, *image) == in_programs)
					status = try_probe(probe, *image, in_programs, error)
							 ?: status;
	if (probe->was_found || status < 0)
		return probe->was_found ? 0 : status;
	*error = probe->reason;
	return -EINVAL;
}

int playback_check_probes(struct recording *recording, probe_request_list *probes,
			  struct error *error)
{
	int status = 0;

	array_for_each(probe, probes)
		status = status ?: check_probe(recording, probe, error);
	return status;
}
