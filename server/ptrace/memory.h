/* An address space's bytes as the CPU sees them, and the tracees that run in it. */
#pragma once

#include <sys/types.h>

#include "base/address.h"

struct tracee;

struct memory {
	int fd; /* /proc/PID/mem */
	struct tracee *tracees;
	int running;	      /* how many of them may be running its code */
	pid_t stopped_tid;    /* for memory with no tracees, a thread that is stopped whenever it is
				 used */
	addr_t borrowed_code; /* the system call instruction that the last injection used */
};

int memory_open(struct memory *memory, pid_t tid);
void memory_close(struct memory *memory);

/* Returns how many bytes were read, which is fewer than `size` where the memory ends. */
size_t memory_read(struct memory *memory, addr_t address, void *data, size_t size);

/* All of `size` bytes, or -EIO. Read-only code can be written too. */
int memory_write(struct memory *memory, addr_t address, const void *data, size_t size);

/* Stops every running tracee for a moment, so that it is resumed afresh. */
void memory_interrupt_all(struct memory *memory);
