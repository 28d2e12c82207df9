#include "server/process/attach.h"

#include <dirent.h>
#include <errno.h>
#include <stdio.h>
#include <sys/ptrace.h>
#include <unistd.h>

#include "base/file.h"
#include "server/process/detach.h"
#include "server/process/status.h"

enum {
	MOST_FRUITLESS_LISTINGS = 5000,
	PAUSE_MICROSECONDS = 1000,
};

int attach_seize(pid_t tid, unsigned extra)
{
	unsigned options = PTRACE_O_TRACESYSGOOD | PTRACE_O_TRACECLONE | PTRACE_O_TRACEFORK |
			   PTRACE_O_TRACEVFORK | PTRACE_O_TRACEVFORKDONE | PTRACE_O_TRACEEXEC |
			   PTRACE_O_TRACEEXIT;

	return thread_ptrace(tid, PTRACE_SEIZE, 0, options | extra);
}

static int explain_refusal(pid_t pid, pid_t tid, int status, struct error *error)
{
	struct buffer scope = { 0 };
	uint64_t tracer_pid;
	bool is_restricted;

	if (status != -EPERM && status != -EACCES)
		return error_set(error, status, "cannot attach to process %d: %s", pid,
				 process_strerror(status));
	if (status_number(tid, "TracerPid", 10, &tracer_pid) && tracer_pid != 0)
		return error_set(error, status,
				 "cannot attach to process %d: it is already traced by process %d",
				 pid, (int)tracer_pid);
	is_restricted = file_read(&scope, "/proc/sys/kernel/yama/ptrace_scope") == 0 &&
			buffer_string(&scope)[0] != '0';
	buffer_free(&scope);
	return error_set(error, status, "cannot attach to process %d: %s; run as %s", pid,
			 strerror(-status),
			 is_restricted ? "root, or set kernel.yama.ptrace_scope to 0"
				       : "its owner or as root");
}

/* Stops the thread too, so that its kind is known before anything looks at its registers. */
static int seize_first(struct tracer *tracer, pid_t pid, pid_t tid, struct process **process)
{
	struct space *space = space_open(tracer, tid);
	struct thread *thread;
	struct stop stop;
	int status;

	if (!space || !(*process = process_create(tracer, pid, space)))
		return -errno;
	(*process)->was_attached = true;
	status = (thread = thread_create(*process, tid)) ? attach_seize(tid, 0) : -ENOMEM;
	if (status == 0) {
		thread_ptrace(tid, PTRACE_INTERRUPT, 0, 0);
		status = wait_for(&tracer->waiter, tid, &stop) && !stop_is_death(&stop)
				 ? process_detect_arch(thread)
				 : -ESRCH;
	}
	if (status == 0) {
		wait_defer(&tracer->waiter, &stop);
		return 0;
	}
	thread_ptrace(tid, PTRACE_DETACH, 0, 0);
	process_destroy(*process, NULL);
	*process = NULL;
	return status;
}

static int seize_another(struct process *process, pid_t tid)
{
	struct thread *thread = thread_create(process, tid);
	int status = thread ? attach_seize(tid, 0) : -ENOMEM;
	uint64_t tracer_pid;

	if (status == 0)
		return thread_ptrace(tid, PTRACE_INTERRUPT, 0, 0);
	if (thread)
		thread_destroy(thread, NULL);
	/* A thread that we hold has just made it, and is about to say so. */
	if (status_number(tid, "TracerPid", 10, &tracer_pid) && (pid_t)tracer_pid == getpid())
		return 0;
	return status;
}

/* Returns how many threads were new to us, or a negative errno. */
static int seize_listed_threads(struct tracer *tracer, pid_t pid, struct error *error)
{
	struct process *process = process_find(tracer, pid);
	const struct dirent *entry;
	int count = 0;
	char path[32];
	DIR *tasks;

	snprintf(path, sizeof(path), "/proc/%d/task", pid);
	if (!(tasks = opendir(path)))
		return explain_refusal(pid, pid, errno == ENOENT ? -ESRCH : -errno, error);
	while (count >= 0 && (entry = readdir(tasks))) {
		pid_t tid = (pid_t)strtol(entry->d_name, NULL, 10);
		int status;

		if (tid <= 0 || thread_find(tracer, tid))
			continue;
		status = process ? seize_another(process, tid)
				 : seize_first(tracer, pid, tid, &process);
		if (status == 0)
			count++;
		else if (!status_is_dead(tid))
			count = explain_refusal(pid, tid, status, error);
	}
	closedir(tasks);
	return count;
}

/* A listing skips entries while threads exit, but the kernel's count of them is exact. */
static bool has_every_thread(struct tracer *tracer, pid_t pid)
{
	const struct thread *thread;
	struct process *process;
	uint64_t wanted, held;

	tracer_collect(tracer);
	if (!(process = process_find(tracer, pid)) || !status_number(pid, "Threads", 10, &wanted))
		return true;
	DL_COUNT(process->threads, thread, held);
	/* A leader that has exited is counted, but cannot be seized. */
	return held + (!thread_find(tracer, pid) && status_is_dead(pid)) >= wanted;
}

/* Threads that we have not yet seized go on making others. One left out would die at a breakpoint.
 */
static int seize_all_threads(struct tracer *tracer, pid_t pid, struct error *error)
{
	for (int fruitless = 0; fruitless < MOST_FRUITLESS_LISTINGS;) {
		int count = seize_listed_threads(tracer, pid, error);

		tracer_hold(tracer);
		tracer_release(tracer);
		if (count < 0 || (count == 0 && has_every_thread(tracer, pid)))
			return count;
		if (count == 0 && ++fruitless > 1)
			usleep(PAUSE_MICROSECONDS);
	}
	return error_set(error, -EAGAIN,
			 "cannot attach to process %d: some of its threads are out of reach", pid);
}

static int check_target(struct tracer *tracer, pid_t pid, struct error *error)
{
	uint64_t leader;

	if (pid == getpid())
		return error_set(error, -EINVAL, "cannot attach to process %d: it is this stub",
				 pid);
	if (process_find(tracer, pid))
		return error_set(error, -EEXIST, "already attached to process %d", pid);
	if (status_number(pid, "Tgid", 10, &leader) && (pid_t)leader != pid)
		return error_set(error, -EINVAL,
				 "cannot attach to %d: it is a thread of process %d", pid,
				 (int)leader);
	return 0;
}

int attach_process(struct tracer *tracer, pid_t pid, struct process **result, struct error *error)
{
	int status = check_target(tracer, pid, error);
	struct thread *thread;

	if (status < 0)
		return status;
	tracer_hold(tracer);
	status = seize_all_threads(tracer, pid, error);
	*result = process_find(tracer, pid);
	if (*result && status < 0)
		detach_process(*result);
	else if (*result)
		DL_FOREACH((*result)->threads, thread)
			thread_set_wish(thread, (struct wish){ .kind = WISH_STOP });
	else if (status == 0)
		status =
			error_set(error, -ESRCH, "cannot attach to process %d: it has exited", pid);
	tracer_release(tracer);
	return status;
}
