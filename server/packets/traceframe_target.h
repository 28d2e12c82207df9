/* The selected trace frame as a target: it shows what was collected, and cannot be changed. */
#pragma once

#include "server/packets/session.h"

extern const struct target traceframe_target;

/* False, with the session's error set, if there is none. */
bool traceframe_selected(struct session *session, struct frame *frame);

static inline void traceframe_deselect(struct session *session)
{
	if (session->client.target == &traceframe_target)
		session->client.target = &live_target;
}
