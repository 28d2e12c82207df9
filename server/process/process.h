/* A traced process. It lives for as long as it has a thread. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "server/process/space.h"
#include "server/process/thread.h"

enum {
	SYSCALL_LIMIT = 1024 /* numbers below this can be caught one by one */
};

struct syscall_set {
	bool any, all;
	bool losses, new_code; /* the members are caught only for these; see loss.h */
	uint8_t members[SYSCALL_LIMIT / 8];
};

struct process {
	pid_t pid;
	struct tracer *tracer;
	const struct arch *arch;
	struct space *space;
	struct thread *threads;

	bool was_attached;
	bool is_unannounced; /* a child whose fork the client has not been told of */
	bool is_leaving;     /* being killed or detached */
	bool is_being_killed;
	struct syscall_set caught_syscalls;
	struct sigtrap_action sigtrap;

	struct process *prev, *next;
};

/* Takes the reference to `space`, even on failure. */
struct process *process_create(struct tracer *tracer, pid_t pid, struct space *space);

/* Forgets the process and its threads. A `farewell` is reported in the name of the first. */
void process_destroy(struct process *process, const struct event *farewell);

struct process *process_find(struct tracer *tracer, pid_t pid);
bool process_is_visible(const struct process *process);

/* Chooses the architecture by a stopped thread. */
int process_detect_arch(struct thread *thread);

/* As strerror(), but it knows what that call means by -ENOEXEC. */
const char *process_strerror(int status);

/* A thread that can stand for the process, a stopped one for preference. NULL if all exit. */
struct thread *process_live_thread(struct process *process);

static inline void syscall_set_add(struct syscall_set *set, uint64_t number)
{
	if (number < SYSCALL_LIMIT)
		set->members[number / 8] |= (uint8_t)(1 << number % 8);
}

static inline bool syscall_set_has(const struct syscall_set *set, long number)
{
	return set->all || (number >= 0 && number < SYSCALL_LIMIT &&
			    set->members[number / 8] >> number % 8 & 1);
}
