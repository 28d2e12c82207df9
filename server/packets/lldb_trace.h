/* What LLDB has been told that it can fetch. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "base/buffer.h"

struct thread_stream {
	pid_t tid;
	struct buffer bytes;
};

/* LLDB learns each size first and asks for the bytes later, so they are kept. Starts zeroed. */
struct lldb_snapshot {
	ARRAY(struct thread_stream) streams;
	struct buffer cpu_info;
};

void lldb_snapshot_free(struct lldb_snapshot *snapshot);
