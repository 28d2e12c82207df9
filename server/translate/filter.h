/* Judging a program's seccomp filters before making system calls in its name. */
#pragma once

#include <linux/filter.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/types.h>

/* Whether the filter allows x86-64 call `number`, with any arguments and from any address. */
bool filter_allows(const struct sock_filter *rules, size_t count, long number);

/*
 * Whether a stopped thread can make the translator's calls, and its own from translated code.
 * Reading a filter takes CAP_SYS_ADMIN; one that cannot be read is taken to forbid them.
 */
bool filters_admit_translator(pid_t tid);
