/* Opens the CPU's trace of one thread. A refusal comes with its cause and its remedy. */
#pragma once

#include "server/trace/perf/ring.h"
#include "server/trace/recorder.h"

/* Whether the CPU has the format and the kernel lets the stub use it. It takes no locked memory. */
int source_check(enum trace_format format, struct error *error);

/* Starts tracing a stopped thread, and changes `request` to what was obtained. */
int source_open(struct ring *ring, pid_t tid, struct trace_request *request, struct error *error);
