#pragma once

#include "base/error.h"

/*
 * Opens a terminal as a raw line of eight bits, and discards what was waiting on it. A `baud` of
 * zero keeps its speed. Returns a nonblocking, close-on-exec descriptor, or a negative errno.
 */
int serial_open(const char *path, unsigned baud, struct error *error);
