#include "server/trace/perf/ring.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "server/trace/perf/kernel.h"

enum {
	LAP_WITNESS_SIZE = 4096
};

static size_t header_mapping_size(const struct ring *ring)
{
	return (size_t)getpagesize() + (ring->kind == RING_DATA ? ring->size : 0);
}

/* It is the lack of PROT_WRITE on a buffer that makes the kernel overwrite it. */
static int map_buffer(struct ring *ring)
{
	size_t page = (size_t)getpagesize();
	void *header, *data;
	int status =
		kernel_map(ring->fd, 0, header_mapping_size(ring),
			   ring->kind == RING_DATA ? PROT_READ : PROT_READ | PROT_WRITE, &header);

	if (status < 0)
		return status;
	ring->header = header;
	data = (uint8_t *)header + page;
	if (ring->kind == RING_AUX) {
		ring->header->aux_offset = page;
		ring->header->aux_size = ring->size;
		status = kernel_map(ring->fd, page, ring->size, PROT_READ, &data);
	}
	if (status == 0)
		ring->data = data;
	return status;
}

int ring_map(struct ring *ring, int fd, enum ring_kind kind, size_t size)
{
	int status;

	*ring = (struct ring){ .fd = fd, .kind = kind, .size = size };
	status = map_buffer(ring);
	if (status == 0)
		status = kernel_enable_event(fd, true);
	if (status < 0)
		ring_close(ring);
	return status;
}

void ring_close(struct ring *ring)
{
	if (ring->size == 0)
		return;
	if (ring->kind == RING_AUX && ring->data)
		kernel_unmap(ring->data, ring->size);
	if (ring->header)
		kernel_unmap(ring->header, header_mapping_size(ring));
	kernel_close_event(ring->fd);
	*ring = (struct ring){ 0 };
}

uint64_t ring_head(const struct ring *ring)
{
	uint64_t head = ring->kind == RING_DATA ? ring->header->data_head : ring->header->aux_head;

	__atomic_thread_fence(__ATOMIC_ACQUIRE);
	return head;
}

void ring_copy(const struct ring *ring, uint64_t position, void *out, size_t size)
{
	size_t offset = position & (ring->size - 1), first = MIN(size, ring->size - offset);

	memcpy(out, ring->data + offset, first);
	memcpy((uint8_t *)out + first, ring->data, size - first);
}

/* The buffer starts zeroed, so anything near its end but past the head is from an earlier lap. */
static bool has_wrapped(const struct ring *ring, size_t head)
{
	for (size_t i = ring->size; i > head && ring->size - i < LAP_WITNESS_SIZE; i--)
		if (ring->data[i - 1])
			return true;
	return false;
}

void ring_add_stream(const struct ring *ring, struct buffer *stream)
{
	size_t head = ring_head(ring) & (ring->size - 1);

	if (has_wrapped(ring, head))
		buffer_add(stream, ring->data + head, ring->size - head);
	buffer_add(stream, ring->data, head);
}
