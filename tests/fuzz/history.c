/*
 * Two bytes for the size of an image; the image; two for the size of a history's head; and its
 * stream, which ends with the head, and in which a zero is followed by a count of further zeros.
 * The history is packed, opened, read and replayed, in the sandbox that any other gets. The input
 * is also tried as a packed file.
 */
#include <unistd.h>

#include "protocol/codec.h"
#include "server/packets/past_target.h"
#include "server/packets/saved_target.h"
#include "server/packets/stop_reply.h"
#include "tests/fuzz/fuzz.h"

enum {
	IMAGES = 2,
	LONGEST_HISTORY = 100000, /* ticks; a forger can ask for any length of replay */
	MOST_BATCHES = 20,
};

static size_t take_size(struct scanner *input)
{
	size_t low = fuzz_byte(input);

	return low | (size_t)fuzz_byte(input) << 8;
}

static void try_as_file(struct scanner input)
{
	struct stream stream;
	struct error error;
	uint8_t bytes[64];

	if (stream_open(&stream, fuzz_memory_file(input), 1 << 24, &error) == 0)
		stream_read(&stream, stream.head, bytes, sizeof(bytes));
	stream_close(&stream);
}

static void put_expanded(struct stream_writer *writer, struct scanner input)
{
	while (!scan_end(&input)) {
		uint8_t bytes[UINT8_MAX + 1] = { fuzz_byte(&input) };

		stream_put(writer, bytes, *bytes ? 1 : 1 + fuzz_byte(&input));
	}
}

/* False after an error, or at the end of a playback. */
static bool ask(struct session *session, const char *packet)
{
	struct scanner reply;
	bool goes_on;

	dispatch_packet(session, scanner_of(packet));
	reply = scanner_of_buffer(&session->reply);
	goes_on = !scan_char(&reply, 'E') && !scan_literal(&reply, "end:");
	stop_reply_send_due(session);
	buffer_clear(&session->link.output);
	return goes_on;
}

static bool give_file(struct session *session, const char *name, int fd, const char *rest)
{
	struct buffer packet = { 0 };
	char path[40];
	bool is_taken;

	snprintf(path, sizeof(path), "/proc/%d/fd/%d", getpid(), fd);
	buffer_printf(&packet, "%s:", name);
	hex_encode_string(&packet, path);
	buffer_add_string(&packet, rest);
	is_taken = ask(session, buffer_string(&packet));
	buffer_free(&packet);
	return is_taken;
}

static void explore(struct session *session)
{
	static const char *const packets[] = {
		"?",
		"g",
		"m400000,2000",
		"qXfer:libraries-svr4:read::0,fff",
		"qXfer:threads:read::0,fff",
		"qXfer:auxv:read::0,fff",
		"qReplayCode",
		"bs",
		"Z0,400113,1",
		"Z2,400370,4",
		"bc",
		"bc",
		"vCont;c",
		"z0,400113,1",
		"z2,400370,4",
		"vCont;c",
		"QPlayback:1,1000,9f,400370,4",
	};

	for (size_t i = 0; i < COUNT_OF(packets) && session->travel->travel->is_in_past; i++)
		ask(session, packets[i]);
	for (int i = 0; i < MOST_BATCHES && ask(session, "vPlayback"); i++)
		continue;
}

static bool is_short(int fd)
{
	struct timeline timeline = { 0 };
	struct saved_head head = { 0 };
	struct stream stream;
	struct error error;

	if (stream_open(&stream, dup(fd), 1 << 24, &error) == 0)
		format_head(
			&(struct coder){ .in = &stream, .at = stream.head, .allowance = 1 << 24 },
			&head, &timeline);
	stream_close(&stream);
	saved_head_free(&head);
	array_free(&timeline.placements);
	array_free(&timeline.uncopied);
	return head.clock - head.first <= LONGEST_HISTORY;
}

FUZZ_TARGET(history)
{
	struct options options = { .recorder = "step" };
	struct scanner whole = input;
	size_t image_size = take_size(&input);
	struct scanner image = fuzz_take(&input, image_size);
	size_t head_size = take_size(&input);
	int image_fd = fuzz_memory_file(image);
	struct stream_writer writer;
	struct session session;

	try_as_file(whole);
	fuzz_check(stream_create(&writer) == 0);
	put_expanded(&writer, input);
	fuzz_check(stream_finish(&writer, writer.size - head_size) == 0);
	session_init(&session, &options);
	link_open(&session.link, &(struct connection){ .input = -1, .output = -1 });
	for (int i = 0; i < IMAGES; i++)
		fuzz_check(give_file(&session, "QReplayImage", image_fd, ",2f70"));
	if (is_short(writer.fd) && give_file(&session, "vReplay", writer.fd, ""))
		explore(&session);
	link_close(&session.link);
	session_free(&session);
	stream_writer_free(&writer);
	close(image_fd);
}
