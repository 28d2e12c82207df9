/* The Intel PT event, as sysfs describes it on this machine. */
#pragma once

#include <linux/perf_event.h>

#include "server/trace/recorder.h"

/*
 * Sets the type and the configuration for a buffer of `request->size`, and clears in `request` the
 * options that the CPU lacks.
 */
int pt_config_choose(struct perf_event_attr *attr, struct trace_request *request,
		     struct error *error);
