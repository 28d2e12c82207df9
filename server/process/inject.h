/* Making system calls in a stopped thread's name, and leaving no trace of it. */
#pragma once

#include "server/process/thread.h"

struct injection {
	struct thread *thread;
	addr_t instruction; /* a system call instruction somewhere in the program */
	uint64_t registers[ARCH_MAX_GENERAL_WORDS];
	uint64_t blocked;
	siginfo_t info;
	bool was_sent_stop;
	int failure;
};

/* Whether the thread is stopped where a call can be made: not in the middle of its own. */
bool injection_is_possible(const struct thread *thread);

/* Brings a thread out of its system call: it finishes a clone, or goes back to before any other. */
void injection_leave_syscall(struct thread *thread);

/* A successful begin is matched by one end. */
int injection_begin(struct injection *injection, struct thread *thread);

/* The call's result, which is a negative errno on failure. */
long injection_call(struct injection *injection, struct syscall_call call);

/* Puts back the registers, the signal mask and the kind of stop. */
void injection_end(struct injection *injection);
