/*
 * Passing a debugger's packets to the stub that replays a saved history. The debugger may be on
 * another machine, so only those that look at the history get through.
 */
#pragma once

#include "client/debug/sysroot.h"
#include "client/replay/replayer.h"
#include "transport/link.h"

/* Starts zeroed, but for the source. */
struct relay {
	struct replay_source source;
	struct replayer replayer;
	bool is_open;
	bool awaits_features;
};

/* Does nothing if it is open. */
int relay_open(struct relay *relay, struct error *error);
void relay_close(struct relay *relay);

/* False for a packet that the caller is to answer. A failure shows in relay_take_replies(). */
bool relay_pass(struct relay *relay, struct scanner packet, struct link *link);
void relay_interrupt(struct relay *relay);

/* Readable when the stub has something to say. */
int relay_fd(const struct relay *relay);
int relay_take_replies(struct relay *relay, struct link *link, struct error *error);
