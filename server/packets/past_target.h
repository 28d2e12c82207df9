/* The target while the client is in the past: a replay of the recorded process. */
#pragma once

#include "server/packets/session.h"
#include "server/travel/travel.h"

/* What a session keeps for time travel. */
struct travel_session {
	struct travel *travel;
	struct outcome outcome; /* of the last move */
	bool has_stop;		/* that is yet to be reported */
	pid_t signalled; /* the live thread whose signal the client lost by leaving the present */
	bool has_been_interrupted, has_held_exit;
	bool was_attached;

	struct recordings *recordings; /* of a followed tree, or NULL */
	struct saved_session *saved;   /* NULL unless the client has opened a saved history */
};

/* Gives the session one, if it has none. */
int travel_session_open(struct session *session);

/* The memory for one history, by the stub's option or by default. */
uint64_t travel_history_size(const struct session *session);

extern const struct target past_target;

/* Lets the client interrupt a long replay. */
void past_allow_interrupt(struct session *session);

/* Makes the move, and has its stop reported on the next turn. */
void past_move(struct session *session, const struct move *move);

/* The stop reply for the last move, in the past or in the present. */
void past_write_stop(struct session *session, struct buffer *reply);
