/* What may keep the translator out of a program. */
#pragma once

#include "server/process/thread.h"

/* Why the thread must be stepped, as the end of a sentence; NULL if it need not be. */
const char *confinement_of(struct thread *thread);

/* The size of cache that the thread's limit on address space leaves room for. */
size_t confinement_cache_size(const struct thread *thread);
