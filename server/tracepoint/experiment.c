#include "server/tracepoint/experiment.h"

#include <errno.h>
#include <inttypes.h>

#include "base/clock.h"
#include "base/log.h"
#include "protocol/codec.h"
#include "server/process/breakpoint.h"
#include "server/process/exclusive.h"
#include "server/ptrace/registers.h"
#include "server/tracepoint/collect.h"
#include "server/tracepoint/compile.h"

static void disarm(struct experiment *experiment, struct tracepoint *tracepoint)
{
	if (tracepoint->is_armed && !experiment->is_of_replay)
		breakpoint_drop(experiment->space, tracepoint->id.address, BREAKPOINT_TRACEPOINT);
	tracepoint->is_armed = false;
	tracepoint->tag = 0;
}

int experiment_update(struct experiment *experiment, struct tracepoint *tracepoint,
		      struct error *error)
{
	int status;

	if (experiment->is_of_replay) {
		tracepoint->is_armed = experiment->space && tracepoint->is_enabled;
		return 0;
	}
	if (!tracepoint->is_enabled)
		disarm(experiment, tracepoint);
	else if (tracepoint->is_armed && !tracepoint->tag)
		breakpoint_note_change(experiment->space, tracepoint->id.address);
	if (!experiment->space || !tracepoint->is_enabled || tracepoint->is_armed)
		return 0;
	if (exclusive_sequence_holds(experiment->space, tracepoint->id.address))
		return error_set(
			error, -EINVAL,
			"tracepoint %u is between an exclusive load and its store, which "
			"would then never succeed; put it before the load or after the store",
			tracepoint->id.number);
	status = breakpoint_add(experiment->space, tracepoint->id.address, BREAKPOINT_TRACEPOINT);
	if (status < 0)
		return error_system(error, status, "cannot put tracepoint %u at 0x%" PRIx64,
				    tracepoint->id.number, tracepoint->id.address);
	tracepoint->is_armed = true;
	return 0;
}

static int flush_backlog(struct experiment *experiment)
{
	return backlog_flush(&experiment->backlog, &experiment->frames, experiment->arch,
			     experiment->register_count);
}

void experiment_stop(struct experiment *experiment, enum run_end end, const char *note)
{
	if (!experiment->space)
		return;
	array_for_each(tracepoint, &experiment->tracepoints)
		disarm(experiment, *tracepoint);
	flush_backlog(experiment);
	experiment->last_old_tag += (uint32_t)experiment->tagged.count;
	array_free(&experiment->tagged);
	/* Each thread that was stepping finds out at its next step. */
	array_free(&experiment->steppings);
	buffer_free(&experiment->blocks);
	space_unobserve(experiment->space, &experiment->observer);
	experiment->space = NULL;
	experiment->stop_time = clock_date();
	experiment->end = end;
	if (note) {
		buffer_clear(&experiment->end_note);
		buffer_add_string(&experiment->end_note, note);
	}
}

static void forget_run(struct experiment *experiment)
{
	experiment_stop(experiment, RUN_STOPPED, NULL);
	frames_clear(&experiment->frames);
	buffer_free(&experiment->end_note);
	experiment->end = RUN_NEVER_STARTED;
	experiment->end_tracepoint = 0;
	experiment->start_time = experiment->stop_time = 0;
}

int experiment_start(struct experiment *experiment, struct space *space, unsigned register_count,
		     struct error *error)
{
	forget_run(experiment);
	variables_rewind(&experiment->variables);
	experiment->space = space;
	space_observe(space, &experiment->observer);
	experiment->arch = space->arch;
	experiment->register_count = register_count;
	experiment->frames.registers_size = 0;
	for (unsigned i = 0; i < register_count; i++)
		experiment->frames.registers_size += space->arch->registers[i].size;
	array_for_each(tracepoint, &experiment->tracepoints) {
		int status = experiment_update(experiment, *tracepoint, error);

		(*tracepoint)->hits = (*tracepoint)->bytes_collected = 0;
		if (status < 0) {
			forget_run(experiment);
			return status;
		}
	}
	experiment->start_time = clock_date();
	return 0;
}

static void stop_at(struct experiment *experiment, const struct tracepoint *tracepoint,
		    enum run_end end, const char *note)
{
	experiment->end_tracepoint = tracepoint->id.number;
	experiment_stop(experiment, end, note);
}

/* Stops the run if `status` calls for it. True if the run goes on. */
static bool survives(struct experiment *experiment, const struct tracepoint *tracepoint, int status,
		     const struct error *error)
{
	/* A thread that has just been killed takes only its own frame with it. */
	if (status == 0 || status == -ESRCH)
		return true;
	if (status == -ENOSPC) {
		log_notice("tracing has stopped, since the trace buffer is full");
		experiment_stop(experiment, RUN_FILLED_BUFFER, NULL);
	} else {
		const char *cause = status == -ENOMEM ? strerror(ENOMEM) : error->text;

		log_notice("tracing has stopped at tracepoint %u: %s", tracepoint->id.number,
			   cause);
		stop_at(experiment, tracepoint, RUN_FAILED, cause);
	}
	return false;
}

static struct collector collector_for(struct experiment *experiment, struct thread *thread,
				      struct error *error)
{
	return (struct collector){ .thread = thread,
				   .arch = experiment->arch,
				   .variables = &experiment->variables,
				   .register_count = experiment->register_count,
				   .limit = experiment->frames.size,
				   .blocks = &experiment->blocks,
				   .error = error };
}

static int store_frame(struct experiment *experiment, const struct collector *collector,
		       const struct tracepoint *tracepoint)
{
	addr_t pc = collector->thread ? thread_pc(collector->thread) : tracepoint->id.address;

	if (!collector->has_deferred && experiment->backlog.size == 0)
		return frames_add(&experiment->frames, tracepoint->id.number, pc,
				  collector->blocks);
	return backlog_add(
		&experiment->backlog, &experiment->frames,
		&(struct backlog_frame){ tracepoint->id.number, pc, collector->blocks,
					 collector->deferred_at,
					 collector->has_deferred ? collector->hit : NULL });
}

static int make_frame(struct experiment *experiment, struct collector *collector,
		      struct tracepoint *tracepoint, const trace_action_list *actions)
{
	int status = collector_run(collector, actions);

	if (status == 0)
		status = store_frame(experiment, collector, tracepoint);
	if (status == 0)
		tracepoint->bytes_collected +=
			collector->blocks->size +
			(collector->has_deferred ? 1 + experiment->frames.registers_size : 0);
	return status;
}

/* The count is for all of a tracepoint's addresses together. */
static void check_pass_count(struct experiment *experiment, const struct tracepoint *tracepoint)
{
	uint64_t hits = 0;

	if (tracepoint->pass_count == 0)
		return;
	array_for_each(other, &experiment->tracepoints)
		if ((*other)->id.number == tracepoint->id.number)
			hits += (*other)->hits;
	if (hits >= tracepoint->pass_count)
		stop_at(experiment, tracepoint, RUN_REACHED_PASS_COUNT, NULL);
}

static void forget_ended_threads(struct experiment *experiment)
{
	for (size_t i = experiment->steppings.count; i-- > 0;) {
		struct thread *thread =
			thread_find(experiment->tracer, experiment->steppings.items[i].tid);

		if (!thread || !thread->reports.steps)
			array_swap_remove(&experiment->steppings, i);
	}
}

static int start_stepping(struct experiment *experiment, struct thread *thread,
			  struct tracepoint *tracepoint)
{
	struct stepping stepping = { thread->tracee.tid, tracepoint, tracepoint->step_count };

	forget_ended_threads(experiment);
	thread->reports.steps = true;
	return array_push(&experiment->steppings, stepping) ? 0 : -ENOMEM;
}

/* `source` says only what the hit is of. */
static void take_hit(struct experiment *experiment, struct tracepoint *tracepoint,
		     struct collector source)
{
	struct error error;
	struct collector collector = collector_for(experiment, source.thread, &error);
	bool is_true = true;
	int status = 0;

	collector.hit = source.hit;
	collector.replayed = source.replayed;
	collector.defers_registers = experiment->frames.is_circular;
	if (!source.hit || tracepoint->records_condition)
		status = collector_test(&collector, &tracepoint->condition, &is_true);
	if (is_true) {
		tracepoint->hits++;
		status = make_frame(experiment, &collector, tracepoint, &tracepoint->actions);
		if (status == 0 && tracepoint->step_count > 0 && source.thread)
			status = start_stepping(experiment, source.thread, tracepoint);
	}
	if (survives(experiment, tracepoint, status, &error) && is_true &&
	    tracepoint->step_count == 0)
		check_pass_count(experiment, tracepoint);
}

static void deliver_compiled_hits(struct experiment *experiment)
{
	if (experiment->space)
		space_notify(experiment->space, deliver_hits);
}

void experiment_catch_up(struct experiment *experiment)
{
	deliver_compiled_hits(experiment);
	if (flush_backlog(experiment) < 0)
		experiment_stop(experiment, RUN_FAILED, strerror(ENOMEM));
}

/* Moves `*index` on to the next armed tracepoint at `address`. It starts at SIZE_MAX. */
static struct tracepoint *next_armed_at(const struct experiment *experiment, addr_t address,
					size_t *index)
{
	const tracepoint_table *table = &experiment->tracepoints;

	*index = *index == SIZE_MAX ? tracepoint_lower_bound(
					      table, (struct tracepoint_id){ .address = address })
				    : *index + 1;
	for (; *index < table->count && table->items[*index]->id.address == address; ++*index)
		if (table->items[*index]->is_armed)
			return table->items[*index];
	return NULL;
}

static void on_hit(void *context, struct thread *thread)
{
	struct experiment *experiment = context;
	struct tracepoint *tracepoint;
	size_t index = SIZE_MAX;

	deliver_compiled_hits(experiment);
	while ((tracepoint = next_armed_at(experiment, thread_pc(thread), &index)))
		take_hit(experiment, tracepoint, (struct collector){ .thread = thread });
}

void experiment_take_replayed_hit(struct experiment *experiment,
				  const struct replayed_thread *thread)
{
	struct tracepoint *tracepoint;
	size_t index = SIZE_MAX;

	while ((tracepoint = next_armed_at(experiment, thread->pc, &index)))
		take_hit(experiment, tracepoint, (struct collector){ .replayed = thread });
}

static bool compile(struct tracepoint_owner *owner, addr_t address, struct check *check)
{
	struct experiment *experiment = CONTAINER_OF(owner, struct experiment, owner);
	struct tracepoint *tracepoint;
	size_t index = SIZE_MAX;

	while ((tracepoint = next_armed_at(experiment, address, &index))) {
		if (!tracepoint->tag && array_push(&experiment->tagged, tracepoint))
			tracepoint->tag =
				experiment->last_old_tag + (uint32_t)experiment->tagged.count;
		if (!tracepoint->tag ||
		    !tracepoint_compile(tracepoint, &experiment->variables, check))
			return false;
	}
	return true;
}

/* A hit of a definition that has since been changed or disabled no longer counts. */
static void take_compiled_hit(struct tracepoint_owner *owner, struct compiled_hit *hit)
{
	struct experiment *experiment = CONTAINER_OF(owner, struct experiment, owner);
	uint32_t index = hit->tag - experiment->last_old_tag - 1;
	struct tracepoint *tracepoint =
		index < experiment->tagged.count ? experiment->tagged.items[index] : NULL;

	if (tracepoint && tracepoint->tag == hit->tag && tracepoint->step_count == 0)
		take_hit(experiment, tracepoint, (struct collector){ .hit = hit });
}

static void take_step(struct experiment *experiment, struct thread *thread, size_t index)
{
	struct stepping *stepping = &experiment->steppings.items[index];
	struct tracepoint *tracepoint = stepping->tracepoint;
	struct error error;
	struct collector collector = collector_for(experiment, thread, &error);
	int status = make_frame(experiment, &collector, tracepoint, &tracepoint->step_actions);

	if (!survives(experiment, tracepoint, status, &error))
		return;
	if (--stepping->steps_left > 0) {
		thread->reports.steps = true;
		return;
	}
	array_swap_remove(&experiment->steppings, index);
	check_pass_count(experiment, tracepoint);
}

static void on_step(void *context, struct thread *thread)
{
	struct experiment *experiment = context;

	thread->reports.steps = false;
	deliver_compiled_hits(experiment);
	for (size_t i = experiment->steppings.count; i-- > 0 && experiment->space;)
		if (experiment->steppings.items[i].tid == thread->tracee.tid)
			take_step(experiment, thread, i);
}

static void on_space_end(struct space_observer *observer)
{
	experiment_stop(CONTAINER_OF(observer, struct experiment, observer), RUN_STOPPED,
			"the program is gone");
}

void experiment_init(struct experiment *experiment, struct tracer *tracer)
{
	*experiment = (struct experiment){ .tracer = tracer,
					   .observer.end = on_space_end,
					   .owner = { compile, take_compiled_hit },
					   .frames.size = FRAMES_DEFAULT_SIZE };
	experiment_reset(experiment);
	tracer->tracepoint_owner = &experiment->owner;
	hook_add(&tracer->hooks.tracepoint_hit, &experiment->hit_hook, on_hit, experiment);
	hook_add(&tracer->hooks.stepped, &experiment->step_hook, on_step, experiment);
}

static void forget_definitions(struct experiment *experiment)
{
	forget_run(experiment);
	tracepoint_table_free(&experiment->tracepoints);
	array_free(&experiment->constant_memory);
}

int experiment_reset(struct experiment *experiment)
{
	forget_definitions(experiment);
	return variables_reset(&experiment->variables);
}

void experiment_free(struct experiment *experiment)
{
	forget_definitions(experiment);
	variable_table_free(&experiment->variables);
	buffer_free(&experiment->user);
	buffer_free(&experiment->notes);
}

static void describe_end(const struct experiment *experiment, struct buffer *out)
{
	static const char *const names[] = {
		[RUN_NEVER_STARTED] = "tnotrun",	 [RUN_STOPPED] = "tstop",
		[RUN_FILLED_BUFFER] = "tfull",		 [RUN_LOST_CLIENT] = "tdisconnected",
		[RUN_REACHED_PASS_COUNT] = "tpasscount", [RUN_FAILED] = "terror",
	};

	buffer_printf(out, ";%s:", names[experiment->end]);
	if (experiment->end == RUN_STOPPED || experiment->end == RUN_FAILED) {
		hex_encode(out, experiment->end_note.data, experiment->end_note.size);
		buffer_add_char(out, ':');
	}
	buffer_printf(out, "%x", experiment->end_tracepoint);
}

void experiment_describe_status(const struct experiment *experiment, struct buffer *out)
{
	const struct frames *frames = &experiment->frames;
	struct scanner contents = frames_contents(frames);

	buffer_add_char(out, experiment->space ? '1' : '0');
	describe_end(experiment, out);
	buffer_printf(out, ";tframes:%zx;tcreated:%" PRIx64 ";tfree:%" PRIx64 ";tsize:%" PRIx64,
		      frames_count(frames), frames->created,
		      frames->size - MIN(scanner_left(&contents), frames->size), frames->size);
	buffer_printf(out, ";circular:%d;disconn:%d;starttime:%" PRIx64 ";stoptime:%" PRIx64,
		      frames->is_circular, experiment->outlives_client,
		      (uint64_t)experiment->start_time, (uint64_t)experiment->stop_time);
	buffer_add_string(out, ";username:");
	hex_encode(out, experiment->user.data, experiment->user.size);
	buffer_add_string(out, ";notes:");
	hex_encode(out, experiment->notes.data, experiment->notes.size);
}
