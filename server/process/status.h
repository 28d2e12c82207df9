/* Fields of /proc/TID/status. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <sys/types.h>

/* The number after "`name`:", written in `base`. False if the thread or the field is missing. */
bool status_number(pid_t tid, const char *name, int base, uint64_t *value);

/* Whether the thread is missing, dead or a zombie. */
bool status_is_dead(pid_t tid);
