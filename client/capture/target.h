/* The stub, and the process that is selected there. Calls return as those of remote.h do. */
#pragma once

#include <errno.h>
#include <limits.h>

#include "base/array.h"
#include "client/cpu/cpu.h"
#include "client/remote/object.h"
#include "protocol/tree.h"

enum stop_reason {
	STOP_SIGNAL, /* a fatal one; `value` is Linux's number for it */
	STOP_BREAKPOINT,
	STOP_EXEC,
	STOP_NEW_CODE,
	STOP_NEW_FILE,
	STOP_FAULT,	     /* the thread will run on */
	STOP_HANDLED_SIGNAL, /* an interrupt, which the program will get */
	STOP_RELEASE,

	/* Each of these four is about to happen. */
	STOP_THREAD_ENDING,
	STOP_PROCESS_ENDING,
	STOP_EXEC_BEGINNING,
	STOP_CODE_LEAVING,

	STOP_EXITED, /* `value` is the status */
	STOP_KILLED, /* `value` is the signal */
};

/* A stop reply. */
struct stop_reply {
	enum stop_reason kind;
	int value;
	pid_t pid, tid;
	struct range code;
	struct {
		pid_t pid;
		enum untraced_reason reason;
		char program[PATH_MAX];
	} release; /* what must be let go before the thread goes on */
};

struct target_thread {
	pid_t tid;
	char name[64];
	bool is_archived; /* the stub keeps its history */
};

typedef ARRAY(struct target_thread) target_thread_list;

/* Starts zeroed, but for an open `remote`. */
struct target {
	struct remote remote;
	bool is_local;	/* the stub is ours, and sees the same files */
	bool travels;	/* it records for time travel, and so keeps every history */
	pid_t pid, tid; /* that requests are about; `tid` is zero if no thread is selected */

	pid_t described_pid; /* of which the rest is true */
	const struct cpu *cpu;
	unsigned pc_register;
	struct buffer program; /* its path */
};

/* Agrees on features, and has every signal go to the program. */
int target_greet(struct target *target, struct error *error);

/* Each leaves a stopped process. The last takes the one that the stub already has. */
int target_run(struct target *target, char *const *argv, struct error *error);
int target_attach(struct target *target, pid_t pid, struct error *error);
int target_adopt(struct target *target, struct error *error);

/* Learns `cpu` and `program`, which an exec changes. */
int target_describe(struct target *target, struct error *error);

/* Resumes one thread of a process, or all if `tid` is zero. The process may have ended. */
int target_resume(struct target *target, pid_t pid, pid_t tid, struct error *error);
int target_await_stop(struct target *target, int timeout, struct stop_reply *stop,
		      struct error *error);

/* Replaces the contents of `threads`. */
int target_list_threads(struct target *target, target_thread_list *threads, struct error *error);
int target_select(struct target *target, pid_t tid, struct error *error);
/* Selects `tid`, or any thread of the process if that is zero. */
int target_select_process(struct target *target, pid_t pid, pid_t tid, struct error *error);

int target_read_register(struct target *target, unsigned number, addr_t *value,
			 struct error *error);
int target_read_pc(struct target *target, addr_t *pc, struct error *error);

/* Appends as much of the start of `range` as can be read. */
int target_read_memory(struct target *target, struct range range, struct buffer *out,
		       struct error *error);

/* Moves the start of `range`, of private anonymous memory, past some that was never used. */
int target_skip_untouched(struct target *target, struct range *range, struct error *error);

/* The address that the thread's signal complains of. False if the signal is not a fault. */
bool target_read_fault(struct target *target, addr_t *address);

/* The path here of a file that a local stub holds open as `source`. False for any other. */
bool target_local_path(const struct target *target, const char *source, char *path, size_t size);

/* Reads a file as the selected process sees it, or one of this machine's if `target` is NULL. */
int target_stream_file(struct target *target, const char *source, remote_sink *sink, void *context,
		       struct error *error);

/* Whether a request failed because the stub said no, so that the connection is still good. */
static inline bool target_refused(int status)
{
	return status == -EREMOTEIO;
}

static inline bool stop_is_final(const struct stop_reply *stop)
{
	return stop->kind >= STOP_EXITED;
}
