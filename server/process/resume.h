/* Decides whether and how a thread moves next. */
#pragma once

#include "server/process/thread.h"

void resume_towards_wish(struct thread *thread);

/* Sets a stopped thread going by a ptrace request, with no questions asked. */
void resume_now(struct thread *thread, int request, int signal);

/* Lets a thread run on from a system call stop that concerns nobody, to stop soon if `interrupts`.
 */
void resume_past_syscall_stop(struct thread *thread, bool interrupts);
