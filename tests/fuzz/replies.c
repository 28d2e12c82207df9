/* tracectl's side of the protocol. Each line is a reply of the stub, or raw bytes after a `!`. */
#include <sys/socket.h>
#include <unistd.h>

#include "client/remote/file.h"
#include "tests/fuzz/fuzz.h"
#include "tests/fuzz/replies.h"

enum {
	LARGEST_INPUT = 8192 /* once framed, it still fits in a socket's buffer */
};

int fuzz_open_remote(struct remote *remote, struct scanner replies)
{
	struct buffer wire = { 0 };
	int ends[2];

	replies = fuzz_take(&replies, LARGEST_INPUT);
	while (!scan_end(&replies)) {
		struct scanner line = scan_field(&replies, '\n');

		if (scan_char(&line, '!'))
			buffer_add(&wire, line.next, scanner_left(&line));
		else
			frame_write(&wire, '$', line.next, scanner_left(&line));
	}
	fuzz_check(socketpair(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0, ends) == 0);
	fuzz_check(write(ends[1], buffer_string(&wire), wire.size) == (ssize_t)wire.size);
	shutdown(ends[1], SHUT_WR);
	buffer_free(&wire);
	remote_adopt(remote, ends[0], 0, 1);
	return ends[1];
}

FUZZ_TARGET(replies)
{
	struct buffer file = { 0 };
	struct remote remote;
	struct error error;
	int stub = fuzz_open_remote(&remote, input);

	remote_handshake(&remote, "multiprocess+", &error);
	remote_parse_object(&remote, "threads", "", &(struct xml_handlers){ 0 }, NULL, &error);
	remote_read_file(&remote, 1, "file", &file, &error);
	remote_receive_notification(&remote, 1, &error);
	remote_close(&remote);
	buffer_free(&file);
	close(stub);
}
