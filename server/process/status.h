/* Fields of /proc/TID/status. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The number after "`name`:", written in `base`. False if the thread or the field is missing. */
bool status_number(pid_t tid, const char *name, int base, uint64_t *value);

/* The sets of signals that its process ignores and handles. */
bool status_signal_actions(pid_t tid, uint64_t *ignored, uint64_t *caught);

/* Whether the thread is missing, dead or a zombie. */
bool status_is_dead(pid_t tid);
