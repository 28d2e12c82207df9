#include "server/process/hit.h"

#include <stdio.h>

#include "base/log.h"
#include "server/agent/agent.h"
#include "server/process/breakpoint.h"
#include "server/process/registers.h"
#include "server/process/tracer.h"

enum {
	MOST_SUSPENDED_PASSES = 64
};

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

/* Runs the client's conditions and commands. One that fails is left for the client to judge. */
static bool concerns_client(struct thread *thread, const struct breakpoint_actions *actions)
{
	struct agent_env env = { .context = thread,
				 .read_memory = read_memory,
				 .read_register = read_register,
				 .print = print };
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

static struct pass pass_of(struct thread *thread)
{
	const void *general = registers_view(thread, REGSET_GENERAL);
	struct pass pass = { .pc = thread_pc(thread) };

	if (general)
		HASH_VALUE(general, thread_arch(thread)->regsets[REGSET_GENERAL].size,
			   pass.registers);
	return pass;
}

/* A handler that leaves by longjmp never takes its pass up again, so the oldest give way. */
static void suspend_pass(struct thread *thread)
{
	struct pass *passes = thread->suspended_passes.items;

	if (thread->suspended_passes.count == MOST_SUSPENDED_PASSES)
		memmove(passes, passes + 1, --thread->suspended_passes.count * sizeof(*passes));
	array_push(&thread->suspended_passes, thread->passing);
}

/* True if a signal's handler ran before the thread got past this hit, and has now returned. */
static bool begin_pass(struct thread *thread)
{
	struct pass now = pass_of(thread);

	if (thread->passing.pc)
		suspend_pass(thread);
	thread->passing = now;
	for (size_t i = thread->suspended_passes.count; i-- > 0;) {
		struct pass earlier = thread->suspended_passes.items[i];

		if (earlier.pc == now.pc && earlier.registers == now.registers) {
			thread->passing = earlier;
			thread->suspended_passes.count = i;
			return true;
		}
	}
	return false;
}

void hit_note_signal(struct thread *thread)
{
	siginfo_t info;

	if (thread->passing.pc && thread->passing.pc == thread_pc(thread) &&
	    thread_get_siginfo(thread, &info) == 0 && siginfo_is_fault(&info))
		thread->passing.pc = 0;
}

void hit_breakpoint(struct thread *thread)
{
	addr_t pc = thread_pc(thread);
	const struct breakpoint *breakpoint = breakpoint_find(thread_space(thread), pc);
	bool is_repeat;

	if (!breakpoint_is_wanted(breakpoint))
		return;
	if (thread->is_fenced && !range_contains(thread->wish.range, pc)) {
		event_post(thread, (struct event){ .kind = EVENT_STEP, .value = SIGTRAP });
		return;
	}
	is_repeat = begin_pass(thread);
	if (breakpoint->users[BREAKPOINT_PROBE] > 0 && !is_repeat)
		hook_call(&thread->tracer->hooks.probe_hit, thread);
	thread->passing.client_is_done =
		breakpoint->for_client &&
		(thread->passing.client_is_done || !concerns_client(thread, &breakpoint->actions));
	if (!breakpoint->for_client || thread->passing.client_is_done)
		return;
	if (breakpoint->users[BREAKPOINT_PROBE] == 0)
		thread->passing.pc = 0;
	event_post(thread, (struct event){ .kind = EVENT_BREAKPOINT, .value = SIGTRAP });
}
