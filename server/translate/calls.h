/* Which system calls the translator must see, and what each means for it. */
#pragma once

#include "arch/jit.h"
#include "server/process/process.h"

/* Fills the table by which translated code decides to stop before a call. */
void calls_classify(uint8_t classes[JIT_SYSCALLS], const struct syscall_set *caught);

/* The memory whose contents or protection the call may change. Returns how many ranges. */
size_t call_remaps(const struct syscall_call *call, struct range ranges[2]);

/* Whether the call may go wrong with our memory mapped, or may take away our means to unmap it. */
bool call_confines(const struct syscall_call *call);

/* Whether it may have system calls from our code treated unlike the program's own. */
bool call_filters_by_address(const struct syscall_call *call);

/* Whether it is a step in writing to memory through /proc, which no protection stops. */
bool call_reaches_memory_file(const struct syscall_call *call, pid_t tid);
