/* What LLDB is told with a stop reply, beyond what GDB is. See doc/lldb.md. */
#pragma once

#include "server/packets/session.h"

/* Names the events that LLDB would otherwise take for a SIGTRAP. */
void lldb_stop_add_reason(struct buffer *reply, const struct event *event);

/* Answers what LLDB asks after every stop, if it has agreed to that. */
void lldb_stop_add_answers(const struct session *session, struct buffer *reply,
			   struct thread *thread);
