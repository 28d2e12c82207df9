/* qXfer, which reads a named object a piece at a time, and vFile. */
#include "server/packets/transfer.h"

#include "protocol/codec.h"
#include "server/packets/dispatch.h"
#include "server/packets/objects.h"
#include "server/packets/siginfo.h"

void transfer_free(struct transfer *transfer)
{
	buffer_free(&transfer->name);
	buffer_free(&transfer->text);
	trace_document_free(&transfer->document);
	transfer->text_offset = 0;
}

/* An object is made when its start is read, so that its pieces agree with each other. */
static int take_snapshot(struct session *session, const struct object *object, struct scanner name,
			 struct scanner annex, uint64_t offset)
{
	struct transfer *transfer = &session->client.transfer;
	int status;

	if (offset > 0 && scan_equals(&name, buffer_string(&transfer->name)))
		return 0;
	transfer_free(transfer);
	status = object->read(session, annex, &transfer->text);
	if (status == 0)
		buffer_add(&transfer->name, name.next, scanner_left(&name));
	return status;
}

/* Makes the text reach from the start of `piece` to past its end, or to the end of the object. */
static int bring_into_text(struct transfer *transfer, struct range piece)
{
	struct buffer *text = &transfer->text;

	if (piece.start < transfer->text_offset) {
		trace_document_rewind(&transfer->document);
		buffer_clear(text);
		transfer->text_offset = 0;
	}
	while (transfer->document.place != DOCUMENT_ENDED &&
	       transfer->text_offset + text->size <= piece.end) {
		size_t passed = MIN(piece.start - transfer->text_offset, text->size);

		if (passed > 0)
			buffer_drop_front(text, passed);
		transfer->text_offset += passed;
		trace_document_write(&transfer->document, text);
	}
	return buffer_status(text);
}

static int reply_with_piece(struct session *session, struct range piece, struct buffer *reply)
{
	struct transfer *transfer = &session->client.transfer;
	size_t size = MIN(range_size(piece), (size_t)PACKET_SIZE), left;
	int status = bring_into_text(transfer, range_at(piece.start, size));
	const char *data;

	if (status < 0)
		return status;
	if (piece.start > transfer->text_offset + transfer->text.size)
		return error_set(&session->error, -ERANGE,
				 "the offset is past the end of the object");
	data = buffer_string(&transfer->text) + (piece.start - transfer->text_offset);
	left = transfer->text_offset + transfer->text.size - piece.start;
	size = binary_fitting(data, MIN(size, left), PACKET_SIZE - 1);
	buffer_add_char(reply, size < left ? 'm' : 'l');
	binary_encode(reply, data, size);
	return 0;
}

static int handle_read(struct session *session, struct scanner *args, struct buffer *reply)
{
	const struct object *object;
	struct scanner name = *args, annex;
	struct range piece;
	int status;

	if (!scan_char(args, ':') || !(object = object_find(scan_field(args, ':'))) ||
	    !scan_literal(args, "read:"))
		return 0;
	annex = scan_field(args, ':');
	name.end = annex.end;
	if (!scan_range(args, &piece) || !scan_end(args))
		return -EINVAL;
	status = take_snapshot(session, object, name, annex, piece.start);
	return status < 0 ? status : reply_with_piece(session, piece, reply);
}

static int handle_file(struct session *session, struct scanner *args, struct buffer *reply)
{
	return scan_char(args, ':') ? hostio_handle(&session->client.hostio, args, reply) : 0;
}

const struct packet transfer_packets[] = {
	{ "qXfer:siginfo:write", siginfo_handle_write },
	{ "qXfer", handle_read },
	{ "vFile", handle_file },
	{ 0 },
};
