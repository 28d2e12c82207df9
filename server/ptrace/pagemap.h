/* Which of a process's pages have contents, from /proc/PID/pagemap. */
#pragma once

#include <sys/types.h>

#include "base/ranges.h"

/*
 * Moves the start of `range` past pages that are neither in memory nor in swap, though before Linux
 * 6.7 by 16 GiB at most. In a private anonymous mapping, such pages hold zeros.
 */
int pagemap_skip_untouched(pid_t tid, struct range *range);

/* The same, and past a file's own pages: so up to one that a private mapping has copied. */
int pagemap_skip_uncopied(pid_t tid, struct range *range);

/*
 * Calls `visit` for each page in `range` that is the process's own and not a file's. It is
 * exclusive if no fork shares it any more. -ENOMEM if `visit` returns false.
 */
int pagemap_each_private(pid_t tid, struct range range,
			 bool (*visit)(void *context, addr_t address, bool is_exclusive),
			 void *context);

/* Appends those same pages, in order. */
int pagemap_list_private(pid_t tid, struct range range, range_list *pages);
