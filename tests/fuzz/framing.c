/* Frames, run-length encoding and the codecs. How the bytes are split must make no difference. */
#include <string.h>

#include "protocol/codec.h"
#include "protocol/frame.h"
#include "tests/fuzz/fuzz.h"

enum {
	LIMIT = 100
};

static void check_same_and_free(struct buffer *result, struct scanner wanted)
{
	fuzz_check(result->size == scanner_left(&wanted));
	fuzz_check(memcmp(buffer_string(result), wanted.next, result->size) == 0);
	buffer_free(result);
}

static void list_events(struct scanner input, size_t piece_size, struct buffer *events)
{
	struct frame_reader reader = { .limit = LIMIT, .notifications = true };

	for (struct scanner piece = { 0 }; !scan_end(&piece) || !scan_end(&input);) {
		enum frame_event event;

		if (scan_end(&piece))
			piece = fuzz_take(&input, piece_size);
		if ((event = frame_read(&reader, &piece)) != FRAME_MORE)
			buffer_add_char(events, (char)event);
		fuzz_check(reader.payload.size <= LIMIT);
		if (event == FRAME_PACKET || event == FRAME_NOTIFICATION)
			frame_expand(events, buffer_string(&reader.payload), reader.payload.size,
				     LIMIT);
	}
	buffer_free(&reader.payload);
}

static void check_round_trip(struct scanner data)
{
	struct buffer escaped = { 0 }, framed = { 0 }, result = { 0 };
	struct frame_reader reader = { .limit = SIZE_MAX };
	struct scanner wire;

	binary_encode(&escaped, data.next, scanner_left(&data));
	frame_write_compressed(&framed, '$', buffer_string(&escaped), escaped.size);
	wire = scanner_over(framed.data, framed.size);
	fuzz_check(frame_read(&reader, &wire) == FRAME_PACKET && scan_end(&wire));
	buffer_clear(&escaped);
	fuzz_check(frame_expand(&escaped, buffer_string(&reader.payload), reader.payload.size,
				SIZE_MAX));
	fuzz_check(binary_decode(&result, buffer_string(&escaped), escaped.size));
	check_same_and_free(&result, data);
	buffer_free(&escaped);
	buffer_free(&framed);
	buffer_free(&reader.payload);
}

FUZZ_TARGET(framing)
{
	struct buffer whole = { 0 }, split = { 0 };
	const char *events;

	list_events(input, SIZE_MAX, &whole);
	list_events(input, 1 + scanner_left(&input) % 7, &split);
	events = buffer_string(&whole);
	check_same_and_free(&split, scanner_over(events, whole.size));
	buffer_free(&whole);
	check_round_trip(input);
}
