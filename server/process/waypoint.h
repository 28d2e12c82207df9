/*
 * Hardware breakpoints of the stub's own. They belong to one thread and change no memory, so
 * neither the program nor its other threads can tell that they are there.
 */
#pragma once

#include "server/process/thread.h"

/* How many the thread can have now. */
unsigned waypoints_available(const struct thread *thread);

/* Replaces them all. An address that is wanted again keeps its slot, which saves rewriting it. */
int waypoints_set(struct thread *thread, const addr_t *addresses, size_t count);
void waypoints_remove_all(struct thread *thread);

/* The kernel has dropped them. */
void waypoints_forget(struct thread *thread);
