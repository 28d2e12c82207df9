/* The memory that a system call writes, by the table in arch/syscalls.c. */
#pragma once

#include "arch/syscalls.h"
#include "base/ranges.h"
#include "server/ptrace/memory.h"

/*
 * Adds all that the call may have written, and perhaps more. For one that has not returned, give
 * the largest `result`. False if the table does not say, or memory ran out.
 */
bool outputs_of_call(const struct arch *arch, struct memory *memory,
		     const struct syscall_call *call, long result, range_list *ranges);
