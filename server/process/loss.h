/*
 * A trace goes with its thread, and cannot be decoded once its code has gone. These tell when that
 * is about to happen, so that a client can save both first. doc/recording-format.md has the
 * packets.
 */
#pragma once

#include "server/process/process.h"

enum loss_kind {
	LOSS_NONE,
	LOSS_THREAD,
	LOSS_PROCESS,
	LOSS_EXEC,
	LOSS_CODE,
};

/* Makes the process catch the system calls that may lead to a loss, in place of any others. */
void loss_catch(struct process *process, bool also_new_code);

/* At a stop in one of those calls, posts EVENT_LOSS or EVENT_NEW_CODE if that is due. */
void loss_on_syscall(struct thread *thread);

/* Whether delivering `signal` would end the process. */
bool loss_is_fatal_signal(const struct thread *thread, int signal);
