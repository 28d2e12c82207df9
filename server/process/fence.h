/*
 * Range stepping at full speed. Once a thread has lingered in its range, breakpoints go on every
 * way out, and it runs until it meets one.
 */
#pragma once

#include "server/process/thread.h"

/* Whether a thread that wishes to step may run instead. Puts up the fence when that pays. */
bool fence_admits(struct thread *thread);

void fence_remove(struct thread *thread);
