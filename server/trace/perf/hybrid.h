/* On a CPU with two kinds of core, a BTS event counts on the P-cores alone and says nothing. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Zero if BTS sees all that thread `tid` runs; else -ENOTSUP, with the remedy. */
int hybrid_check_thread(pid_t tid, struct error *error);

/* Keeps a process of the stub's own on the P-cores, if the CPU has others. */
void hybrid_confine(pid_t pid);
