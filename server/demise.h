/* The signals that end the stub, which must put the programs back before it goes. */
#pragma once

#include "server/packets/session.h"

/* Returns a descriptor that is readable after SIGCHLD or any such signal, or a negative errno. */
int demise_take_signals(void);

/*
 * Empties that descriptor. Returns a signal that should end the stub, if one has come. `child` gets
 * the sender of a SIGCHLD, or zero.
 */
int demise_read_signal(int fd, pid_t *child);

/* If the stub itself crashes, it first does its best to leave the session's programs. */
void demise_guard(struct session *session);
