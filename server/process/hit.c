#include "server/process/hit.h"

#include <stdio.h>

#include "base/log.h"
#include "server/process/breakpoint.h"
#include "server/process/registers.h"
#include "server/process/tracer.h"

static int read_memory(void *thread, addr_t address, void *data, size_t size)
{
	return space_read(thread_space(thread), address, data, size);
}

static int read_register(void *thread, unsigned number, uint64_t *value)
{
	return register_read_integer(thread, number, value);
}

static void print(void *thread UNUSED, const char *text, size_t size)
{
	fwrite(text, 1, size, stdout);
	fflush(stdout);
}

struct agent_env hit_agent_env(struct thread *thread)
{
	return (struct agent_env){ .context = thread,
				   .read_memory = read_memory,
				   .read_register = read_register,
				   .print = print };
}

/* Runs the client's conditions and commands. One that fails is left for the client to judge. */
static bool concerns_client(struct thread *thread, const struct breakpoint_actions *actions)
{
	struct agent_env env = hit_agent_env(thread);
	uint64_t is_true = actions->conditions.count == 0;
	struct error error;

	array_for_each(condition, &actions->conditions)
		if (!is_true && agent_run(condition, &env, &is_true, &error) < 0)
			return true;
	if (!is_true)
		return false;
	array_for_each(command, &actions->commands)
		if (agent_run(command, &env, NULL, &error) < 0)
			log_notice("breakpoint command: %s", error.text);
	return actions->commands.count == 0;
}

void hit_breakpoint(struct thread *thread)
{
	addr_t pc = thread_pc(thread), sp = thread_sp(thread);
	const struct breakpoint *breakpoint = breakpoint_find(thread_space(thread), pc);
	/* A signal's handler ran before the thread got past, and has now returned. */
	bool is_repeat = thread->passing.pc == pc && thread->passing.sp == sp;

	if (!breakpoint_is_wanted(breakpoint))
		return;
	if (thread->is_fenced && !range_contains(thread->wish.range, pc)) {
		event_post(thread, (struct event){ .kind = EVENT_STEP, .value = SIGTRAP });
		return;
	}
	thread->passing.pc = pc;
	thread->passing.sp = sp;
	if (breakpoint->users[BREAKPOINT_PROBE] > 0 && !is_repeat)
		hook_call(&thread->tracer->hooks.probe_hit, thread);
	thread->passing.client_is_done =
		breakpoint->for_client && ((is_repeat && thread->passing.client_is_done) ||
					   !concerns_client(thread, &breakpoint->actions));
	if (!breakpoint->for_client || thread->passing.client_is_done)
		return;
	if (breakpoint->users[BREAKPOINT_PROBE] == 0)
		thread->passing.pc = 0;
	event_post(thread, (struct event){ .kind = EVENT_BREAKPOINT, .value = SIGTRAP });
}
