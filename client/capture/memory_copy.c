#include "client/capture/memory_copy.h"

enum {
	CHUNK_SIZE = 64 << 10 /* fits in a packet, however many bytes need escapes */
};

/* Fills `span` from the start of `range`. It is left empty if nothing can be read there. */
static int read_span(struct target *target, struct range range, bool may_be_untouched,
		     struct buffer *bytes, struct memory_span *span, struct error *error)
{
	struct range rest = range;
	int status = may_be_untouched && range_size(range) > CHUNK_SIZE
			     ? target_skip_untouched(target, &rest, error)
			     : 0;

	*span = (struct memory_span){ { range.start, rest.start }, NULL };
	if (status < 0 || rest.start > range.start)
		return status;
	buffer_clear(bytes);
	status = target_read_memory(
		target, range_at(range.start, MIN(range_size(range), CHUNK_SIZE)), bytes, error);
	span->range.end += bytes->size;
	if (!buffer_holds_only_zeros(bytes))
		span->bytes = (uint8_t *)bytes->data;
	return status;
}

int memory_copy(struct target *target, const struct maps_line *mapping, struct range range,
		uint64_t *budget, span_sink *sink, void *context, struct error *error)
{
	bool is_anonymous = mapping->inode == 0 && !mapping->is_shared;
	struct buffer bytes = { 0 };
	struct memory_span span;
	int status = 0;

	while (status == 0 && range_size(range) > 0 && *budget > 0) {
		status = read_span(target, range, is_anonymous, &bytes, &span, error);
		if (status < 0 || range_size(span.range) == 0)
			break;
		if (span.bytes || !is_anonymous)
			*budget -= MIN(*budget, range_size(span.range));
		status = sink(context, span, error);
		range.start = span.range.end;
	}
	buffer_free(&bytes);
	return status;
}
