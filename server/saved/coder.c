#include "server/saved/coder.h"

#include "arch/travel.h"

enum {
	ALLOCATION_COST = 32
};

bool coder_check(struct coder *coder, bool condition, const char *fault)
{
	if (!condition && !coder->fault)
		coder->fault = fault;
	return !coder->fault;
}

void coder_bytes(struct coder *coder, void *bytes, size_t size)
{
	if (coder->out)
		stream_put(coder->out, bytes, size);
	else if (coder->fault || !coder_check(coder, stream_read(coder->in, coder->at, bytes, size),
					      "a part of it is missing or corrupt"))
		memset(bytes, 0, size);
	coder->at += size;
}

void coder_range(struct coder *coder, struct range *range)
{
	coder_number(coder, &range->start);
	coder_number(coder, &range->end);
	coder_check(coder, range->start <= range->end, "a range ends before it starts");
}

static bool charge(struct coder *coder, uint64_t size)
{
	if (!coder_check(coder, size + ALLOCATION_COST <= coder->allowance,
			 "it needs more than half of this machine's memory"))
		return false;
	coder->allowance -= size + ALLOCATION_COST;
	return true;
}

/* Each item takes at least a byte of the stream, so a false count is refused before any work. */
static bool may_take(struct coder *coder, uint64_t count, size_t item_size)
{
	return coder_check(coder, count <= coder->in->size - MIN(coder->in->size, coder->at),
			   "a list is longer than the file") &&
	       charge(coder, count * item_size);
}

static void *check_memory(struct coder *coder, void *memory)
{
	coder_check(coder, memory, "memory has run out");
	return memory;
}

void *coder_allocate(struct coder *coder, uint64_t count, size_t item_size)
{
	return may_take(coder, count, item_size) ? check_memory(coder, calloc(count, item_size))
						 : NULL;
}

void coder_buffer(struct coder *coder, struct buffer *buffer)
{
	uint64_t size = buffer->size;

	coder_number(coder, &size);
	if (coder->in && size > 0 && may_take(coder, size, 1) &&
	    check_memory(coder, buffer_reserve(buffer, size)))
		buffer->size = size;
	if (buffer->size > 0)
		coder_bytes(coder, buffer->data, buffer->size);
}

void coder_blob(struct coder *coder, struct blob **blob)
{
	uint64_t size = *blob ? (*blob)->size : 0;

	coder_number(coder, &size);
	if (coder->in && may_take(coder, size, 1))
		*blob = check_memory(coder, blob_create(NULL, size));
	if (*blob)
		coder_bytes(coder, (*blob)->bytes, size);
}

void coder_extended(struct coder *coder, struct blob **extended)
{
	size_t size = coder->arch->regsets[TRAVEL_REGSET_EXTENDED].size;
	struct buffer packed = { 0 };

	if (*extended)
		travel_pack_extended(coder->arch, (*extended)->bytes, &packed);
	coder_check(coder, !packed.failed, "memory has run out");
	coder_buffer(coder, &packed);
	if (coder->in && packed.size > 0 && charge(coder, size) &&
	    (*extended = check_memory(coder, blob_create(NULL, size))))
		coder_check(coder,
			    travel_unpack_extended(coder->arch, (uint8_t *)packed.data, packed.size,
						   (*extended)->bytes),
			    "a thread's vector registers are malformed");
	buffer_free(&packed);
}
