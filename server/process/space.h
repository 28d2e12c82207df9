/* An address space, with all that belongs to it. vfork shares one and exec replaces it. */
#pragma once

#include <stdbool.h>
#include <sys/types.h>

#include "arch/arch.h"
#include "base/array.h"
#include "server/process/detour.h"

struct breakpoint;
struct thread;
struct tracer;

/* Whoever keeps something derived from the program's code. */
struct space_observer {
	/* The bytes in `range` were written, or a thread must now stop at them. */
	void (*invalidate)(struct space_observer *observer, struct range range);
	/* A thread has run this system call in the program's own code. */
	void (*syscall_done)(struct space_observer *observer, struct thread *thread,
			     const struct syscall_call *call);
	/* A process in it is being detached, and its threads are stopped. */
	void (*leave)(struct space_observer *observer);
	/* The space is about to be freed. */
	void (*end)(struct space_observer *observer);
};

struct space {
	struct tracer *tracer;
	const struct arch *arch;
	unsigned references;
	int memory; /* /proc/PID/mem */

	int running;		 /* how many threads may be running its code */
	struct thread *claimant; /* the one thread that may run, if any */

	ARRAY(struct breakpoint *) breakpoints; /* sorted by address */
	struct {
		struct breakpoint *one;
		bool all;
	} lifted; /* out of memory for the claimant's sake */
	ARRAY(struct detour) detours;
	ARRAY(struct watch) watches;
	unsigned watch_generation;

	struct space_observer *observer;
};

/* The address space of thread `tid`, with one reference. NULL, with errno set, on failure. */
struct space *space_open(struct tracer *tracer, pid_t tid);
struct space *space_retain(struct space *space);
void space_release(struct space *space);

/* The program's own bytes, with breakpoints hidden. Stops short where memory ends. */
size_t space_read_some(struct space *space, addr_t address, void *data, size_t size);

/* All of `size` bytes, or -EIO. */
int space_read(struct space *space, addr_t address, void *data, size_t size);
int space_write(struct space *space, addr_t address, const void *data, size_t size);

/* Memory as the CPU sees it. */
size_t space_read_raw(struct space *space, addr_t address, void *data, size_t size);
int space_write_raw(struct space *space, addr_t address, const void *data, size_t size);

void space_invalidate(struct space *space, struct range range);

/* Whether a thread that reaches `address` traps there, by a breakpoint of either kind. */
bool space_traps_at(struct space *space, addr_t address);

/* The first such address in `range`, or its end. */
addr_t space_next_trap(struct space *space, struct range range);

/*
 * Asks for `thread` to be the only one that runs in its space. True once it is. Until then the
 * others are being stopped, and the thread is reconsidered when that is done.
 */
bool space_claim(struct thread *thread);

/* Does nothing unless `thread` has asked for the claim. */
void space_release_claim(struct thread *thread);

/* Stops every running thread for a moment, so that it is resumed afresh. */
void space_interrupt_all(struct space *space);
