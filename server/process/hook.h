/* A list of functions to call about a thread, in the order in which they were added. */
#pragma once

#include "base/containers.h"

struct thread;

struct hook {
	void (*call)(void *context, struct thread *thread);
	void *context;
	struct hook *next;
};

/* `hook` is the caller's storage, which must last as long as the list. */
static inline void hook_add(struct hook **list, struct hook *hook,
			    void (*call)(void *context, struct thread *thread), void *context)
{
	*hook = (struct hook){ .call = call, .context = context };
	LL_APPEND(*list, hook);
}

static inline void hook_add_first(struct hook **list, struct hook *hook,
				  void (*call)(void *context, struct thread *thread), void *context)
{
	*hook = (struct hook){ .call = call, .context = context };
	LL_PREPEND(*list, hook);
}

static inline void hooks_call(const struct hook *list, struct thread *thread)
{
	for (; list; list = list->next)
		list->call(list->context, thread);
}
