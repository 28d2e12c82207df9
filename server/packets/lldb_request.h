/* The JSON argument of LLDB's jLLDBTrace packets. Does no I/O. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/error.h"
#include "protocol/scanner.h"

/* A member that is absent or null is zero here. Strings point into the text. */
struct lldb_request {
	struct scanner type, kind;
	bool has_tids; /* without them, it is for the whole process */
	ARRAY(pid_t) tids;
	pid_t tid;
	uint64_t trace_size, process_limit;
	bool per_cpu, timestamps;
};

/* Members that we do not know are skipped. Free `tids`, even after a failure. */
int lldb_request_parse(struct scanner json, struct lldb_request *request, struct error *error);
