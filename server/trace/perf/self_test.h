/* An event can open and still yield rubbish or nothing, so it is tried before it is trusted. */
#pragma once

#include "server/trace/recorder.h"

/*
 * Zero if the CPU traces a known loop rightly in a scratch child. That is run once for each format.
 * Meanwhile `waiter` keeps the stops of other threads.
 */
int self_test(enum trace_format format, struct waiter *waiter, struct error *error);
