#include "server/tracepoint/collect.h"

#include <errno.h>

#include "protocol/traceframe.h"
#include "server/process/space.h"
#include "server/ptrace/registers.h"
#include "server/tracepoint/backlog.h"

/* The next input of a hit. NULL if the record has been cut short. */
static const char *take_input(struct collector *collector, size_t size)
{
	struct scanner *inputs = &collector->hit->inputs;

	if (scanner_left(inputs) < size)
		return NULL;
	inputs->next += size;
	return inputs->next - size;
}

static int take_word(struct collector *collector, uint64_t *word)
{
	const char *input = take_input(collector, sizeof(*word));

	if (input)
		memcpy(word, input, sizeof(*word));
	return input ? 0 : -EIO;
}

static size_t read_some(const struct collector *collector, addr_t address, void *data, size_t size)
{
	const struct replayed_thread *replayed = collector->replayed;

	return replayed ? replayed->read(replayed->context, address, data, size)
			: space_read_some(thread_space(collector->thread), address, data, size);
}

static int read_whole_register(const struct collector *collector, unsigned number, void *value)
{
	const struct replayed_thread *replayed = collector->replayed;

	return replayed ? replayed->read_register(replayed->context, number, value)
			: register_read(&collector->thread->tracee, number, value);
}

/* Of a hit, only whole words are read: collect_string() takes its strings. */
static int read_memory(void *context, addr_t address, void *data, size_t size)
{
	struct collector *collector = context;

	if (!collector->hit)
		return read_some(collector, address, data, size) == size ? 0 : -EIO;
	return check_is_wild(address) ? -EIO : take_word(collector, data);
}

static int read_register(void *context, unsigned number, uint64_t *value)
{
	struct collector *collector = context;
	uint8_t bytes[ARCH_MAX_REGISTER_SIZE] = { 0 };
	int status;

	if (collector->hit)
		return take_word(collector, value);
	status = read_whole_register(collector, number, bytes);
	memcpy(value, bytes, sizeof(*value));
	return status;
}

static int get_variable(void *context, unsigned number, int64_t *value)
{
	struct collector *collector = context;
	const struct variable *variable = variable_find(collector->variables, number);
	const struct replayed_thread *replayed = collector->replayed;

	if (!variable)
		return -ENOENT;
	if (replayed)
		*value = variable_value_at_hit(
			variable,
			&(struct compiled_hit){ .tid = replayed->tid, .mark = replayed->mark });
	else
		*value = collector->hit ? variable_value_at_hit(variable, collector->hit)
					: variable_value(variable, collector->thread);
	return 0;
}

static int set_variable(void *context, unsigned number, int64_t value)
{
	struct variable *variable = variable_find(((struct collector *)context)->variables, number);

	if (!variable)
		return -ENOENT;
	variable->value = value;
	return 0;
}

static int check_size(const struct collector *collector)
{
	if (collector->blocks->failed)
		return error_system(collector->error, -ENOMEM, "cannot collect");
	return collector->blocks->size > collector->limit ? -ENOSPC : 0;
}

/* Takes as much as can be read. */
static int collect_from_memory(struct collector *collector, struct range range)
{
	uint8_t data[TRACEFRAME_MAX_MEMORY];
	size_t size;
	int status = 0;

	while (status == 0 && range_size(range) > 0 &&
	       (size = read_some(collector, range.start, data,
				 MIN(range_size(range), sizeof(data)))) > 0) {
		traceframe_add_memory(collector->blocks, range.start, data, (uint16_t)size);
		range.start += size;
		status = check_size(collector);
	}
	return status;
}

static int collect_from_inputs(struct collector *collector, struct range range)
{
	const char *data;
	size_t size;

	while ((size = MIN(range_size(range), TRACEFRAME_MAX_MEMORY)) > 0 &&
	       (data = take_input(collector, size))) {
		traceframe_add_memory(collector->blocks, range.start, data, (uint16_t)size);
		range.start += size;
	}
	return check_size(collector);
}

static int collect_span(struct collector *collector, struct range range)
{
	if (!collector->hit)
		return collect_from_memory(collector, range);
	return check_is_wild(range.start) ? 0 : collect_from_inputs(collector, range);
}

static int collect_string(void *context, addr_t address, size_t limit)
{
	const struct scanner *inputs = &((struct collector *)context)->hit->inputs;
	size_t length = strnlen(inputs->next, MIN(limit, scanner_left(inputs)));

	return collect_span(context, range_at(address, MIN(length + 1, limit)));
}

static int collect_memory(void *context, addr_t address, size_t size)
{
	return collect_span(context, range_at(address, size));
}

static int collect_variable(void *context, unsigned number)
{
	struct collector *collector = context;
	int64_t value;
	int status = get_variable(collector, number, &value);

	if (status < 0)
		return status;
	traceframe_add_variable(collector->blocks, number, value);
	return check_size(collector);
}

static int collect_recorded_registers(struct collector *collector)
{
	const struct compiled_hit *hit = collector->hit;

	if (!hit->general)
		return error_system(collector->error, -ENOMEM, "cannot collect");
	if (collector->defers_registers && !collector->has_deferred) {
		collector->has_deferred = true;
		collector->deferred_at = collector->blocks->size;
	} else {
		backlog_write_registers(collector->blocks, collector->arch,
					collector->register_count, hit->general, hit->others);
	}
	return check_size(collector);
}

static int collect_registers(struct collector *collector)
{
	const struct arch *arch = collector->arch;
	uint8_t value[ARCH_MAX_REGISTER_SIZE];

	buffer_add_char(collector->blocks, TRACEFRAME_REGISTERS);
	for (unsigned i = 0; i < collector->register_count; i++) {
		int status = read_whole_register(collector, i, value);

		if (status < 0)
			return error_system(collector->error, status, "cannot read register %s",
					    arch->registers[i].name);
		buffer_add(collector->blocks, value, arch->registers[i].size);
	}
	return check_size(collector);
}

static int collect_range(struct collector *collector, const struct trace_action *action)
{
	unsigned pointer_bits = 8 * collector->arch->pointer_size;
	uint64_t base = 0;
	int status =
		action->is_relative ? read_register(collector, action->base_register, &base) : 0;

	if (status < 0)
		return error_system(collector->error, status, "cannot read register %u",
				    action->base_register);
	base = (base + action->offset) & UINT64_MAX >> (64 - pointer_bits);
	return collect_span(collector, range_at(base, action->size));
}

static struct agent_env env_for_condition(struct collector *collector)
{
	return (struct agent_env){ .context = collector,
				   .read_memory = read_memory,
				   .read_register = read_register,
				   .get_variable = get_variable,
				   .set_variable = set_variable };
}

int collector_test(struct collector *collector, const struct agent_program *condition,
		   bool *is_true)
{
	struct agent_env env = env_for_condition(collector);
	uint64_t result = 1;
	int status = condition->size ? agent_run(condition, &env, &result, collector->error) : 0;

	*is_true = status == 0 && result != 0;
	return status == -EIO ? 0 : status;
}

static int collect_by_program(struct collector *collector, const struct agent_program *program)
{
	struct agent_env env = env_for_condition(collector);
	int status;

	env.collect_memory = collect_memory;
	env.collect_variable = collect_variable;
	env.collect_string = collector->hit ? collect_string : NULL;
	status = agent_run(program, &env, NULL, collector->error);
	return status == -EIO ? 0 : status;
}

static int run_action(struct collector *collector, const struct trace_action *action)
{
	switch (action->kind) {
	case COLLECT_REGISTERS:
		return collector->hit ? collect_recorded_registers(collector)
				      : collect_registers(collector);
	case COLLECT_MEMORY:
		return collect_range(collector, action);
	default:
		return collect_by_program(collector, &action->program);
	}
}

int collector_run(struct collector *collector, const trace_action_list *actions)
{
	int status = 0;

	buffer_clear(collector->blocks);
	for (size_t i = 0; i < actions->count && status == 0; i++)
		status = run_action(collector, &actions->items[i]);
	return status;
}
