/*
 * The container of a saved history: one run of bytes, compressed in chunks so that any part can be
 * read alone. doc/recording-format.md describes it.
 */
#pragma once

#include <pthread.h>
#include <zstd.h>

#include "base/array.h"
#include "base/error.h"

enum {
	STREAM_VERSION = 1,
	STREAM_CHUNK = 1 << 20,
	STREAM_CACHED_CHUNKS = 4,
	STREAM_MOST_JOBS = 4,
};

/* One chunk on its way to the file. */
struct stream_job {
	ZSTD_CCtx *context;
	uint8_t *plain, *packed;
	size_t plain_size, packed_size;
	pthread_t thread;
	bool is_pending, has_thread;
};

struct stream_writer {
	int fd;	    /* of a file in memory */
	int status; /* the first failure; all later calls then do nothing */
	uint64_t size;
	ARRAY(uint64_t) ends; /* of the chunks, in the file */
	struct stream_job jobs[STREAM_MOST_JOBS];
	size_t job_count;
};

/* stream_writer_free() may follow even a failure. */
int stream_create(struct stream_writer *writer);
void stream_put(struct stream_writer *writer, const void *data, size_t size);

/* `head` is where a reader is to begin. Returns the writer's status. */
int stream_finish(struct stream_writer *writer, uint64_t head);

/* Takes a zeroed one too. */
void stream_writer_free(struct stream_writer *writer);

/* Nothing in the file is trusted. */
struct stream {
	int fd;
	uint64_t size, head;
	ARRAY(uint64_t) ends;
	ZSTD_DCtx *context;
	uint8_t *packed;
	struct {
		uint8_t *bytes;
		uint64_t number; /* counted from one */
	} cache[STREAM_CACHED_CHUNKS];
};

/* Takes `fd`. Refuses one of more than `most` bytes. stream_close() may follow even a failure. */
int stream_open(struct stream *stream, int fd, uint64_t most, struct error *error);

/* False if those bytes are past the end, or damaged. */
bool stream_read(struct stream *stream, uint64_t offset, void *data, size_t size);

/* Takes a zeroed one too. */
void stream_close(struct stream *stream);
