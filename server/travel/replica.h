/*
 * A fork of the program, which only the stub can set going: a snapshot, or a replay of one. It has
 * one kernel thread, is unknown to run control, and dies with the stub.
 */
#pragma once

#include "arch/travel.h"
#include "server/ptrace/tracee.h"
#include "server/travel/blob.h"
#include "server/travel/watchdog.h"

/* Zeroed, there is none. */
struct replica {
	pid_t pid;
	struct memory memory;
	const struct arch *arch;
	struct waiter *waiter;
	struct watchdog *watchdog; /* NULL unless its code is a stranger's */
};

/* Of every mapping that the stub gives one. */
#define REPLICA_MAP_FLAGS (MAP_FIXED | MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE)

#define REPLICA_CALL(replica, number, ...) \
	replica_call(replica, (struct syscall_call){ number, { __VA_ARGS__ } })

/* Takes the child that `parent` has just made for the stub. It is killed on failure. */
int replica_adopt(struct replica *replica, const struct tracee *parent, pid_t pid);

/* `flags` are clone's. The child's registers are unspecified, but for the extended ones. */
int replica_fork(struct replica *parent, unsigned flags, struct replica *child);

/* Makes a system call, and returns its result. Its general registers are lost. */
long replica_call(struct replica *replica, struct syscall_call call);

/* Those that it shares with its parent stay open there. */
long replica_close_files(struct replica *replica);

/* Has the kernel end it and its forks first when memory runs out. */
void replica_offer_to_oom_killer(const struct replica *replica);

/* Copies a file into its memory, as far as the file or `range` goes. */
int replica_fill(struct replica *replica, struct range range, int fd, uint64_t offset);

/* Runs to the next signal, and returns that. Any system call is skipped, and gives -EILSEQ. */
int replica_run(struct replica *replica, bool is_one_step);

int replica_get_general(const struct replica *replica, struct general *general);
int replica_set_general(const struct replica *replica, const struct general *general);

/* NULL on failure. */
struct blob *replica_get_extended(const struct replica *replica);
int replica_set_extended(const struct replica *replica, const struct blob *extended);

/* A stand-in for the calls that need no more of a tracee than its id and architecture. */
static inline struct tracee replica_as_tracee(const struct replica *replica)
{
	return (struct tracee){ .tid = replica->pid, .arch = replica->arch };
}

/* False if something has killed it, such as the kernel for want of memory. */
bool replica_is_alive(const struct replica *replica);

/* Does not wait for its end. Does nothing if there is none. */
void replica_kill(struct replica *replica);
