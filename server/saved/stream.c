#include "server/saved/stream.h"

#include <inttypes.h>
#include <sched.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum {
	LEVEL = 3,
	LARGEST_PACKED = ZSTD_COMPRESSBOUND(STREAM_CHUNK),
};

struct header {
	char magic[8];
	uint64_t version;
};

struct trailer {
	uint64_t size, head;
};

static const struct header our_header = { "TSREPLAY", STREAM_VERSION };

static void put_in_file(struct stream_writer *writer, const void *data, size_t size)
{
	writer->status = writer->status ?: file_write_all(writer->fd, data, size);
}

int stream_create(struct stream_writer *writer)
{
	cpu_set_t cpus;

	*writer = (struct stream_writer){ .fd = memfd_create("history", MFD_CLOEXEC) };
	writer->status = writer->fd < 0 ? -errno : 0;
	writer->job_count = sched_getaffinity(0, sizeof(cpus), &cpus) == 0
				    ? MIN((size_t)CPU_COUNT(&cpus) + 1, (size_t)STREAM_MOST_JOBS)
				    : STREAM_MOST_JOBS;
	put_in_file(writer, &our_header, sizeof(our_header));
	return writer->status;
}

static void *compress_chunk(void *context)
{
	struct stream_job *job = context;

	job->packed_size = ZSTD_compress2(job->context, job->packed, LARGEST_PACKED, job->plain,
					  job->plain_size);
	return NULL;
}

static void finish_job(struct stream_writer *writer, struct stream_job *job)
{
	size_t count = writer->ends.count;
	uint64_t start = count > 0 ? writer->ends.items[count - 1] : sizeof(our_header);

	if (!job->is_pending)
		return;
	if (job->has_thread)
		pthread_join(job->thread, NULL);
	else
		compress_chunk(job);
	job->is_pending = job->has_thread = false;
	job->plain_size = 0;
	if (ZSTD_isError(job->packed_size) || !array_push(&writer->ends, start + job->packed_size))
		writer->status = -ENOMEM;
	put_in_file(writer, job->packed, job->packed_size);
}

/* The jobs take chunks in turn, so the one that is next to be filled is the oldest. */
static struct stream_job *job_to_fill(struct stream_writer *writer)
{
	struct stream_job *job = &writer->jobs[writer->size / STREAM_CHUNK % writer->job_count];

	finish_job(writer, job);
	if (!job->context && (job->context = ZSTD_createCCtx())) {
		ZSTD_CCtx_setParameter(job->context, ZSTD_c_compressionLevel, LEVEL);
		ZSTD_CCtx_setParameter(job->context, ZSTD_c_checksumFlag, 1);
		job->plain = malloc(STREAM_CHUNK);
		job->packed = malloc(LARGEST_PACKED);
	}
	if (!job->plain || !job->packed)
		writer->status = -ENOMEM;
	return writer->status == 0 ? job : NULL;
}

void stream_put(struct stream_writer *writer, const void *data, size_t size)
{
	for (struct stream_job *job; size > 0 && (job = job_to_fill(writer));) {
		size_t part = MIN(size, STREAM_CHUNK - job->plain_size);

		memcpy(job->plain + job->plain_size, data, part);
		job->plain_size += part;
		writer->size += part;
		data = (const char *)data + part;
		size -= part;
		if ((job->is_pending = job->plain_size == STREAM_CHUNK))
			job->has_thread =
				pthread_create(&job->thread, NULL, compress_chunk, job) == 0;
	}
}

int stream_finish(struct stream_writer *writer, uint64_t head)
{
	struct stream_job *last = job_to_fill(writer);

	if (last && last->plain_size > 0)
		last->is_pending = true;
	for (size_t i = 1; i <= writer->job_count; i++)
		finish_job(writer,
			   &writer->jobs[(writer->size / STREAM_CHUNK + i) % writer->job_count]);
	put_in_file(writer, writer->ends.items, writer->ends.count * sizeof(uint64_t));
	put_in_file(writer, &(struct trailer){ writer->size, head }, sizeof(struct trailer));
	return writer->status;
}

void stream_writer_free(struct stream_writer *writer)
{
	for (struct stream_job *job = writer->jobs; job < writer->jobs + writer->job_count; job++) {
		if (job->has_thread)
			pthread_join(job->thread, NULL);
		ZSTD_freeCCtx(job->context);
		free(job->plain);
		free(job->packed);
	}
	if (writer->job_count > 0 && writer->fd >= 0)
		close(writer->fd);
	array_free(&writer->ends);
	*writer = (struct stream_writer){ 0 };
}

static bool read_file(const struct stream *stream, uint64_t offset, void *data, size_t size)
{
	return pread(stream->fd, data, size, (off_t)offset) == (ssize_t)size;
}

/* The table of the chunks' ends comes just before `table_end`. */
static bool read_table(struct stream *stream, uint64_t table_end)
{
	uint64_t count = howmany(stream->size, STREAM_CHUNK), start = sizeof(our_header);

	if (count > (table_end - start) / sizeof(uint64_t) ||
	    !array_reserve(&stream->ends, count) ||
	    !read_file(stream, table_end - count * sizeof(uint64_t), stream->ends.items,
		       count * sizeof(uint64_t)))
		return false;
	stream->ends.count = count;
	array_for_each(end, &stream->ends) {
		if (*end <= start || *end - start > LARGEST_PACKED)
			return false;
		start = *end;
	}
	return start == table_end - count * sizeof(uint64_t);
}

int stream_open(struct stream *stream, int fd, uint64_t most, struct error *error)
{
	off_t table_end = lseek(fd, -(off_t)sizeof(struct trailer), SEEK_END);
	struct trailer trailer;
	struct header header;

	*stream = (struct stream){ .fd = fd,
				   .context = ZSTD_createDCtx(),
				   .packed = malloc(LARGEST_PACKED) };
	if (!stream->context || !stream->packed)
		return error_no_memory(error);
	if (table_end < (off_t)sizeof(header) || !read_file(stream, 0, &header, sizeof(header)) ||
	    memcmp(header.magic, our_header.magic, sizeof(header.magic)) != 0 ||
	    !read_file(stream, (uint64_t)table_end, &trailer, sizeof(trailer)))
		return error_set(error, -EBADMSG, "it is not a saved history");
	if (header.version < 1 || header.version > STREAM_VERSION)
		return error_set(error, -ENOTSUP,
				 "it is of version %" PRIu64
				 ", and this tracestub reads up to version %d",
				 header.version, STREAM_VERSION);
	if (trailer.size > most)
		return error_set(error, -EFBIG,
				 "it would unpack to %" PRIu64
				 " MiB, which is more than half of this machine's memory",
				 trailer.size >> 20);
	stream->size = trailer.size;
	stream->head = trailer.head;
	return read_table(stream, (uint64_t)table_end)
		       ? 0
		       : error_set(error, -EBADMSG, "its table of chunks is damaged");
}

static const uint8_t *load_chunk(struct stream *stream, uint64_t index)
{
	uint64_t start = index > 0 ? stream->ends.items[index - 1] : sizeof(our_header);
	size_t size = MIN(stream->size - index * STREAM_CHUNK, (uint64_t)STREAM_CHUNK);
	size_t packed_size = stream->ends.items[index] - start;
	__typeof__(*stream->cache) *slot = &stream->cache[index % STREAM_CACHED_CHUNKS];

	if (slot->number == index + 1)
		return slot->bytes;
	slot->number = 0;
	if (!(slot->bytes = slot->bytes ?: malloc(STREAM_CHUNK)) ||
	    !read_file(stream, start, stream->packed, packed_size) ||
	    ZSTD_decompressDCtx(stream->context, slot->bytes, size, stream->packed, packed_size) !=
		    size)
		return NULL;
	slot->number = index + 1;
	return slot->bytes;
}

bool stream_read(struct stream *stream, uint64_t offset, void *data, size_t size)
{
	if (offset > stream->size || size > stream->size - offset)
		return false;
	while (size > 0) {
		const uint8_t *chunk = load_chunk(stream, offset / STREAM_CHUNK);
		size_t part = MIN(size, STREAM_CHUNK - offset % STREAM_CHUNK);

		if (!chunk)
			return false;
		data = mempcpy(data, chunk + offset % STREAM_CHUNK, part);
		offset += part;
		size -= part;
	}
	return true;
}

void stream_close(struct stream *stream)
{
	if (stream->context || stream->packed)
		close(stream->fd);
	ZSTD_freeDCtx(stream->context);
	free(stream->packed);
	for (size_t i = 0; i < STREAM_CACHED_CHUNKS; i++)
		free(stream->cache[i].bytes);
	array_free(&stream->ends);
	*stream = (struct stream){ 0 };
}
