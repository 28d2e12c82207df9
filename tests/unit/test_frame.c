#include "protocol/codec.h"
#include "protocol/frame.h"
#include "tests/unit/unit.h"

static void describe(struct buffer *out, enum frame_event event, struct frame_reader *reader)
{
	static const char *const names[] = {
		[FRAME_MORE] = "",
		[FRAME_PACKET] = "packet:",
		[FRAME_NOTIFICATION] = "note:",
		[FRAME_CORRUPT] = "corrupt ",
		[FRAME_OVERSIZE] = "oversize ",
		[FRAME_ACK] = "ack ",
		[FRAME_NAK] = "nak ",
		[FRAME_INTERRUPT] = "interrupt ",
	};

	buffer_add_string(out, names[event]);
	if (event == FRAME_PACKET || event == FRAME_NOTIFICATION)
		buffer_printf(out, "%s ", buffer_string(&reader->payload));
}

/* The events must be the same however the bytes are cut up. */
static void assert_events(const char *wire, bool notifications, const char *expected)
{
	size_t size = strlen(wire);

	for (size_t piece = 1; piece <= size; piece++) {
		struct frame_reader reader = { .limit = 4, .notifications = notifications };
		struct buffer events = { 0 };

		for (size_t at = 0; at < size; at += piece) {
			struct scanner input = scanner_over(wire + at, MIN(piece, size - at));

			while (!scan_end(&input))
				describe(&events, frame_read(&reader, &input), &reader);
		}
		assert_buffer_and_free(&events, expected);
		buffer_free(&reader.payload);
	}
}

TEST(reads_packets_and_what_lies_between)
{
	assert_events("+$OK#9a-\3 junk$#00", false, "ack packet:OK nak interrupt packet: ");
	assert_events("%OK#9a", true, "note:OK ");
	assert_events("%OK#9a", false, "");
}

TEST(stays_in_step_after_bad_frames)
{
	assert_events("$OK#00$OK#zz$OK#9A", false, "corrupt corrupt packet:OK ");
	assert_events("$cut$cut#1$OK#9a", false, "packet:OK ");
	assert_events("$00000#f0$0000#c0", false, "oversize packet:0000 ");
}

TEST(writes_checksums_and_runs)
{
	struct buffer out = { 0 };

	frame_write(&out, '$', "OK", 2);
	frame_write_compressed(&out, '%', "0000", 4);
	assert_buffer_and_free(&out, "$OK#9a%0* #7a");
}

TEST(runs_of_every_length_come_back)
{
	char run[300];

	memset(run, 'f', sizeof(run));
	for (size_t size = 1; size <= sizeof(run); size++) {
		struct buffer wire = { 0 }, back = { 0 };

		frame_write_compressed(&wire, '$', run, size);
		assert_int_equal(strcspn(buffer_string(&wire) + 1, "$#"), wire.size - 4);
		assert_true(frame_expand(&back, wire.data + 1, wire.size - 4, size));
		assert_int_equal(back.size, size);
		assert_memory_equal(back.data, run, size);
		buffer_free(&wire);
		buffer_free(&back);
	}
}

TEST(binary_of_many_pieces_comes_back)
{
	static char data[2 * PACKET_SIZE + 5];
	struct buffer wire = { 0 }, escaped = { 0 }, back = { 0 };

	for (size_t i = 0; i < sizeof(data); i++)
		data[i] = "}]]]]]]#*"[i % 9];
	frame_write_binary(&wire, '$', data, sizeof(data));
	assert_true(frame_expand(&escaped, wire.data + 1, wire.size - 4, 2 * sizeof(data)));
	assert_true(binary_decode(&back, escaped.data, escaped.size));
	assert_int_equal(back.size, sizeof(data));
	assert_memory_equal(back.data, data, sizeof(data));
	buffer_free(&wire);
	buffer_free(&escaped);
	buffer_free(&back);
}

TEST(refuses_malformed_or_huge_runs)
{
	static const char *const bad[] = { "* ", "a*", "a*\x01", "a*~" };

	for (size_t i = 0; i < COUNT_OF(bad); i++) {
		struct buffer out = { 0 };

		assert_false(frame_expand(&out, bad[i], strlen(bad[i]), 50));
		buffer_free(&out);
	}
}

RUN_TESTS(cmocka_unit_test(reads_packets_and_what_lies_between),
	  cmocka_unit_test(stays_in_step_after_bad_frames),
	  cmocka_unit_test(writes_checksums_and_runs),
	  cmocka_unit_test(runs_of_every_length_come_back),
	  cmocka_unit_test(binary_of_many_pieces_comes_back),
	  cmocka_unit_test(refuses_malformed_or_huge_runs))
