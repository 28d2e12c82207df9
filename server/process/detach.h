/* The two ways to part with a process. */
#pragma once

#include "server/process/process.h"

/* Puts the process back as it was and lets it run on. The caller holds the tracer. */
void detach_process(struct process *process);

/* The same for a child that has not run yet, which needs no hold. */
void detach_child(struct process *child, struct thread *parent);

/* The leader has ended. Each clone that outlives it is let go when it next stops. */
void detach_survivors(struct process *process);

/* Has a thread run on as if it had been detached, with the signal that stopped it. */
void detach_in_effect(struct thread *thread);

/* Lets go of the child in the thread's unreported fork event, if it has one. */
void detach_unannounced_child(struct thread *thread);

/* A thread that could not be stopped when its process was detached has stopped now. */
void detach_straggler(struct thread *thread);

/* Returns once the process is gone. No event is left for it. */
void detach_by_killing(struct process *process);
