/* Frames as qTBuffer gives them, put through a small trace buffer and read back. */
#include <string.h>

#include "server/tracepoint/frames.h"
#include "tests/fuzz/fuzz.h"

static void look_into(struct frame frame)
{
	struct traceframe_block block;
	struct frame rest = frame;
	char data[64];
	int64_t value;

	while (frame_next_block(&rest, TRACEFRAME_MEMORY, &block))
		fuzz_check(frame_read_memory(&frame, block.address, data, sizeof(data)) <=
			   sizeof(data));
	for (rest = frame; frame_next_block(&rest, TRACEFRAME_VARIABLE, &block);)
		fuzz_check(frame_read_variable(frame, block.variable, &value));
}

static void add_and_read_back(struct frames *frames, unsigned tracepoint, struct scanner blocks)
{
	const struct buffer bytes = { (char *)blocks.next, .size = scanner_left(&blocks) };
	addr_t pc = frames->created;
	struct scanner contents;
	struct frame frame;

	if (frames_add(frames, tracepoint, pc, &bytes) < 0)
		return;
	contents = frames_contents(frames);
	fuzz_check(scanner_left(&contents) <= frames->size);
	fuzz_check(frames_get(frames, frames_oldest(frames), &frame) &&
		   frame.pc == frames_oldest(frames));
	fuzz_check(frames_get(frames, pc, &frame) && frame.pc == pc &&
		   frame.tracepoint == tracepoint);
	fuzz_check(scanner_left(&frame.blocks) == bytes.size &&
		   memcmp(frame.blocks.next, bytes.data, bytes.size) == 0);
	look_into(frame);
}

FUZZ_TARGET(traceframes)
{
	struct frames frames = { .size = fuzz_byte(&input), .registers_size = 4 };
	struct scanner blocks;
	unsigned tracepoint;

	frames.is_circular = frames.size % 2;
	while (traceframe_scan(&input, &tracepoint, &blocks))
		add_and_read_back(&frames, tracepoint, blocks);
	frames_clear(&frames);
}
