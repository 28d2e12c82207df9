/* Files on the stub's machine. */
#pragma once

#include "client/remote/object.h"

/*
 * Reads `path` as process `pid` sees it, or as the stub does if that is zero. A failure on the
 * stub's side is returned as its errno, such as -ENOENT.
 */
int remote_stream_file(struct remote *remote, pid_t pid, const char *path, remote_sink *sink,
		       void *context, struct error *error);

/* Appends the file to `out`. */
static inline int remote_read_file(struct remote *remote, pid_t pid, const char *path,
				   struct buffer *out, struct error *error)
{
	return remote_stream_file(remote, pid, path, remote_sink_to_buffer, out, error);
}
