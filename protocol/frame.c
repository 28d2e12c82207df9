#include "protocol/frame.h"

#include <string.h>

#include "protocol/codec.h"

enum {
	SEARCH_PIECE = 1024,
	INTERRUPT_BYTE = 3,
	REPEAT_BIAS = 29,
	FEWEST_REPEATS = 3,
	MOST_REPEATS = '~' - REPEAT_BIAS,
};

static uint8_t checksum(const char *data, size_t size)
{
	uint8_t lanes[16] = { 0 }, sum = 0; /* a shape that compilers turn into vector code */
	size_t i = 0;

	for (; i + sizeof(lanes) <= size; i += sizeof(lanes))
		for (size_t lane = 0; lane < sizeof(lanes); lane++)
			lanes[lane] += (uint8_t)data[i + lane];
	for (size_t lane = 0; lane < sizeof(lanes); lane++)
		sum += lanes[lane];
	for (; i < size; i++)
		sum += (uint8_t)data[i];
	return sum;
}

static void begin_frame(struct frame_reader *reader, char lead)
{
	buffer_clear(&reader->payload);
	reader->state = FRAME_IN_PAYLOAD;
	reader->is_notification = lead == '%';
	reader->oversize = false;
	reader->sum = 0;
	reader->digit_count = 0;
}

static enum frame_event read_between(struct frame_reader *reader, char c)
{
	if (c == '$' || (c == '%' && reader->notifications))
		begin_frame(reader, c);
	else if (c == '#' && reader->is_noisy)
		return FRAME_CORRUPT;
	else if (c == '+')
		return FRAME_ACK;
	else if (c == '-')
		return FRAME_NAK;
	else if (c == INTERRUPT_BYTE)
		return FRAME_INTERRUPT;
	return FRAME_MORE;
}

static void read_payload(struct frame_reader *reader, struct scanner *input)
{
	/* In pieces, so that a flood of `$` does not have the rest searched again for each. */
	size_t size = MIN(scanner_left(input), (size_t)SEARCH_PIECE);
	const char *end = memchr(input->next, '#', size) ?: input->next + size;

	end = memchr(input->next, '$', (size_t)(end - input->next)) ?: end;
	size = (size_t)(end - input->next);
	reader->sum += checksum(input->next, size);
	reader->oversize |= size > reader->limit - reader->payload.size;
	if (!reader->oversize)
		buffer_add(&reader->payload, input->next, size);
	input->next = end;
	if (scan_char(input, '#'))
		reader->state = FRAME_IN_CHECKSUM;
	else if (scan_char(input, '$'))
		begin_frame(reader, '$');
}

static enum frame_event read_checksum(struct frame_reader *reader, char c)
{
	uint8_t sum;

	if (c == '$')
		return read_between(reader, c);
	reader->digits[reader->digit_count++] = c;
	if (reader->digit_count < sizeof(reader->digits))
		return FRAME_MORE;
	reader->state = FRAME_BETWEEN;
	if (!hex_decode(&sum, reader->digits, 1) || sum != reader->sum)
		return FRAME_CORRUPT;
	if (reader->oversize || reader->payload.failed)
		return FRAME_OVERSIZE;
	return reader->is_notification ? FRAME_NOTIFICATION : FRAME_PACKET;
}

enum frame_event frame_read(struct frame_reader *reader, struct scanner *input)
{
	enum frame_event event = FRAME_MORE;

	while (event == FRAME_MORE && !scan_end(input)) {
		if (reader->state == FRAME_BETWEEN)
			event = read_between(reader, *input->next++);
		else if (reader->state == FRAME_IN_PAYLOAD)
			read_payload(reader, input);
		else
			event = read_checksum(reader, *input->next++);
	}
	return event;
}

static void end_frame(struct buffer *out, size_t payload_start)
{
	uint8_t sum;

	if (out->failed)
		return;
	sum = checksum(out->data + payload_start, out->size - payload_start);
	buffer_add_char(out, '#');
	hex_encode(out, &sum, 1);
}

void frame_write(struct buffer *out, char lead, const char *payload, size_t size)
{
	buffer_add_char(out, lead);
	buffer_add(out, payload, size);
	end_frame(out, out->size - size);
}

/* How many more times the first byte of `text` can be sent as one count. */
static size_t count_repeats(const char *text, size_t size)
{
	size_t repeats = 0;

	while (repeats + 1 < size && repeats < MOST_REPEATS && text[repeats + 1] == text[0])
		repeats++;
	if (repeats + REPEAT_BIAS == '#' || repeats + REPEAT_BIAS == '$')
		return '"' - REPEAT_BIAS;
	return repeats < FEWEST_REPEATS ? 0 : repeats;
}

/* How many bytes come before the first run that is worth a count. */
static size_t count_dense(const char *text, size_t size)
{
	const uint64_t five_ones = 0x0101010101;
	size_t i = 0;

	/* Eight bytes show five places at once: `changes` has a zero byte where a run starts. */
	for (uint64_t word; i + sizeof(word) <= size; i += 5) {
		uint64_t changes;

		memcpy(&word, text + i, sizeof(word));
		changes = word ^ word >> 8;
		changes |= changes >> 8 | changes >> 16;
		if ((changes - five_ones) & ~changes & five_ones << 7)
			break;
	}
	for (; i + FEWEST_REPEATS < size; i++) {
		uint32_t four;

		memcpy(&four, text + i, sizeof(four));
		if (four == (four << 8 | four >> 24))
			return i;
	}
	return size - 1;
}

static void add_compressed(struct buffer *out, const char *payload, size_t size)
{
	char *next = buffer_reserve(out, size);

	if (!next)
		return;
	for (size_t i = 0; i < size; i++) {
		size_t dense = count_dense(payload + i, size - i), repeats;

		next = mempcpy(next, payload + i, dense + 1);
		i += dense;
		/* LLDB undoes escapes first and GDB last, so no run starts on an escaped byte. */
		repeats = i > 0 && payload[i - 1] == '}' ? 0 : count_repeats(payload + i, size - i);
		if (repeats > 0) {
			*next++ = '*';
			*next++ = (char)(repeats + REPEAT_BIAS);
			i += repeats;
		}
	}
	out->size = (size_t)(next - out->data);
}

void frame_write_compressed(struct buffer *out, char lead, const char *payload, size_t size)
{
	size_t start = out->size + 1;

	buffer_add_char(out, lead);
	add_compressed(out, payload, size);
	end_frame(out, start);
}

void frame_write_binary(struct buffer *out, char lead, const char *data, size_t size)
{
	size_t start = out->size + 1;
	struct buffer piece = { 0 };

	buffer_add_char(out, lead);
	for (size_t done = 0; done < size; done += PACKET_SIZE) {
		piece.size = 0;
		binary_encode(&piece, data + done, MIN(size - done, (size_t)PACKET_SIZE));
		add_compressed(out, piece.data, piece.size);
	}
	out->failed |= piece.failed;
	buffer_free(&piece);
	end_frame(out, start);
}

bool frame_expand(struct buffer *out, const char *payload, size_t size, size_t limit)
{
	struct scanner input = scanner_over(payload, size);
	size_t start = out->size;

	while (!scan_end(&input)) {
		struct scanner plain = scan_field(&input, '*');
		int repeats;
		char *room;

		buffer_add(out, plain.next, scanner_left(&plain));
		if (plain.end == input.end)
			break;
		if (scan_end(&input) || out->size == start || out->size - start > limit)
			return false;
		repeats = (unsigned char)*input.next++ - REPEAT_BIAS;
		if (repeats < 0 || !(room = buffer_reserve(out, (size_t)repeats)))
			return false;
		memset(room, room[-1], (size_t)repeats);
		out->size += (size_t)repeats;
	}
	return !out->failed && out->size - start <= limit;
}
