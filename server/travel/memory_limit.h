/* How much memory histories and replays may take, so that they leave room for the program. */
#pragma once

#include <stdint.h>

/*
 * The lowest limit of the control groups in `membership`, which is the text of /proc/PID/cgroup,
 * and of the groups above them. `root` is where they are mounted. UINT64_MAX if there is none.
 */
uint64_t memory_limit_of_groups(const char *root, const char *membership);

/* Half of what the machine and the stub's control groups allow. */
uint64_t memory_limit_for_replay(void);

/* A quarter of that memory, for all the histories of a tree. */
uint64_t memory_limit_for_histories(void);

/* For one history, if the user gives no size. */
uint64_t memory_limit_for_history(void);
