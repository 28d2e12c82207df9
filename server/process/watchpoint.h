/* Hardware breakpoints and watchpoints. Each applies to every thread of its address space. */
#pragma once

#include "server/process/thread.h"

/* The caller holds the tracer for these three. `thread` is any thread of the space. */
int watchpoint_insert(struct thread *thread, struct watch watch);
void watchpoint_remove(struct space *space, struct watch watch);
void watchpoints_remove_all(struct space *space);
bool watchpoint_exists(struct space *space, struct watch watch);

/* Brings a stopped thread's debug registers up to date. */
int watchpoints_install(struct thread *thread);
void watchpoints_uninstall(struct thread *thread);

/* After a debug trap: the index in the space's `watches` of the one that fired, or -1. */
int watchpoint_find_hit(struct thread *thread, addr_t fault);
