/* A saved history as a target. It is a past like any other, but has no present to come back to. */
#pragma once

#include "server/packets/dispatch.h"
#include "server/saved/playback.h"
#include "server/saved/saved.h"

struct saved_session {
	struct saved history;
	struct target target;
	struct saved_program program;
	struct playback playback;
	struct space space; /* has no memory, but tracepoints run only in one */
};

/* These three do nothing, and succeed, in a session that has no saved history. */
void saved_session_close(struct session *session);
int saved_session_read_log(struct session *session);
bool saved_session_wake(struct session *session);

packet_handler playback_handle_start, playback_handle_advance, playback_handle_code;
