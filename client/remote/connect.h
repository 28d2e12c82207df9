/* Reaching a stub: over a socket, over a serial line, or by running a command. */
#pragma once

#include <sys/types.h>

#include "base/error.h"

/* Returns a descriptor or a negative errno. Sets `child` if the address is "| COMMAND". */
int connect_to_stub(const char *address, unsigned baud, pid_t *child, struct error *error);

/* Returns as fork() does, with each side's end of a socket in `*fd`; or a negative errno. */
pid_t connect_fork(int *fd);

/* Reaps a child whose connection is closed, and ends it if that takes over `timeout` ms. */
void connect_await_exit(pid_t child, int timeout);
