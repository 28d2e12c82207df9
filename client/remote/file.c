#include "client/remote/file.h"

#include <errno.h>
#include <inttypes.h>

#include "protocol/codec.h"

enum {
	/* Up to here the protocol's error numbers are Linux's. */
	LAST_SHARED_ERRNO = 30,
	REPLY_OVERHEAD = 32,
};

static const uint64_t largest_file = UINT64_C(16) << 30;

/* Reads "Fresult[,errno][;data]", and leaves `rest` at the data. */
static int take_result(const struct remote *remote, const char *path, uint64_t *result,
		       struct scanner *rest, struct error *error)
{
	*rest = remote_reply(remote);
	if (scan_literal(rest, "F-1,") && scan_hex(rest, result))
		return error_system(error,
				    *result && *result <= LAST_SHARED_ERRNO ? -(int)*result : -EIO,
				    "cannot read %s on the target", path);
	if (!scan_char(rest, 'F') || !scan_hex(rest, result) ||
	    !(scan_end(rest) || scan_char(rest, ';')))
		return remote_bad_reply(remote, "vFile", error);
	return 0;
}

static int open_file(struct remote *remote, pid_t pid, const char *path, uint64_t *fd,
		     struct error *error)
{
	struct buffer name = { 0 };
	struct scanner rest;
	int status = remote_ask(remote, error, "vFile:setfs:%x", (unsigned)pid);

	if (status == 0)
		status = take_result(remote, path, fd, &rest, error);
	if (status < 0 && status != -ENOTSUP)
		return status;
	hex_encode_string(&name, path);
	status = remote_ask(remote, error, "vFile:open:%s,0,0", buffer_string(&name));
	buffer_free(&name);
	return status < 0 ? status : take_result(remote, path, fd, &rest, error);
}

static int read_piece(struct remote *remote, const char *path, uint64_t fd, uint64_t offset,
		      struct buffer *piece, struct error *error)
{
	int status = remote_ask(remote, error, "vFile:pread:%" PRIx64 ",%zx,%" PRIx64, fd,
				remote->packet_size - REPLY_OVERHEAD, offset);
	struct scanner data;
	uint64_t size = 0;

	buffer_clear(piece);
	if (status < 0 || (status = take_result(remote, path, &size, &data, error)) < 0)
		return status;
	if (!scan_binary(&data, piece) || piece->size != size)
		return remote_bad_reply(remote, "vFile:pread", error);
	if (offset + size > largest_file)
		return error_set(error, -EFBIG, "%s on the target is over 16 GiB", path);
	return 0;
}

int remote_stream_file(struct remote *remote, pid_t pid, const char *path, remote_sink *sink,
		       void *context, struct error *error)
{
	struct buffer piece = { 0 };
	struct error ignored;
	uint64_t fd = 0;
	int status = open_file(remote, pid, path, &fd, error);

	if (status < 0)
		return status;
	for (uint64_t offset = 0; status == 0; offset += piece.size) {
		status = read_piece(remote, path, fd, offset, &piece, error);
		if (status < 0 || piece.size == 0)
			break;
		status = sink(context, piece.data, piece.size, error);
	}
	if (status != -ETIMEDOUT)
		remote_ask(remote, &ignored, "vFile:close:%" PRIx64, fd);
	buffer_free(&piece);
	return status;
}
