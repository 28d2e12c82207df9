#include "server/ptrace/status.h"

#include <signal.h>
#include <stdlib.h>
#include <string.h>

#include "base/file.h"

/* The kernel escapes line breaks in the thread's name, so the program cannot forge a field. */
static uint64_t number_after(const char *text, const char *label, int base)
{
	const char *found = strstr(text, label);

	return found ? strtoull(found + strlen(label), NULL, base) : 0;
}

/* The real id comes first. */
static uint64_t effective_id(const char *text, const char *label)
{
	const char *found = strstr(text, label);

	return found ? number_after(found + strlen(label), "\t", 10) : 0;
}

struct task_status status_parse(const char *text)
{
	return (struct task_status){
		.is_dead = !*text || strstr(text, "\nState:\tZ") || strstr(text, "\nState:\tX"),
		.has_shadow_stack = strstr(text, "\nx86_Thread_features:\tshstk"),
		.pid = number_after(text, "\nTgid:", 10),
		.parent = number_after(text, "\nPPid:", 10),
		.tracer = number_after(text, "\nTracerPid:", 10),
		.threads = number_after(text, "\nThreads:", 10),
		.user = effective_id(text, "\nUid:\t"),
		.group = effective_id(text, "\nGid:\t"),
		.descriptor_slots = number_after(text, "\nFDSize:", 10),
		.ignored = number_after(text, "\nSigIgn:", 16),
		.caught = number_after(text, "\nSigCgt:", 16),
		.capabilities = number_after(text, "\nCapEff:", 16),
		.seccomp_mode = number_after(text, "\nSeccomp:", 10),
		.seccomp_filters = number_after(text, "\nSeccomp_filters:", 10),
	};
}

struct task_status status_read(pid_t tid)
{
	struct buffer file = { 0 };
	struct task_status status;

	file_read(&file, "/proc/%d/status", tid);
	status = status_parse(buffer_string(&file));
	buffer_free(&file);
	return status;
}

/* The kernel has already reset the action of a fault that was blocked or ignored. */
bool status_is_fatal_signal(pid_t tid, int signal)
{
	struct task_status status;

	if (signal == SIGCHLD || signal == SIGCONT || signal == SIGURG || signal == SIGWINCH ||
	    signal == SIGSTOP || signal == SIGTSTP || signal == SIGTTIN || signal == SIGTTOU)
		return false;
	status = status_read(tid);
	return !((status.ignored | status.caught) >> (signal - 1) & 1);
}
