/*
 * Moves values between memory and a stream. Each call writes or reads, as the coder says, so one
 * function lays out a structure for both. What is read into starts zeroed.
 */
#pragma once

#include "base/buffer.h"
#include "server/saved/stream.h"
#include "server/travel/blob.h"

struct coder {
	struct stream_writer *out; /* NULL for a reader */
	struct stream *in;
	uint64_t at;	    /* in `in` */
	uint64_t allowance; /* the memory that a reader may still take */
	const struct arch *arch;
	const char *fault; /* the first thing that was wrong; a reader then gets only zeros */
};

/* Notes `fault` unless the condition holds. Returns whether all is well so far. */
bool coder_check(struct coder *coder, bool condition, const char *fault);

void coder_bytes(struct coder *coder, void *bytes, size_t size);

/* An integer of any type, as 64 bits. */
#define coder_number(coder, number) \
	({ \
		uint64_t wide_ = (uint64_t) * (number); \
		coder_bytes(coder, &wide_, sizeof(wide_)); \
		*(number) = (__typeof__(*(number)))wide_; \
	})

void coder_range(struct coder *coder, struct range *range);

/* For a reader: zeroed memory for `count` items, or NULL and a fault. */
void *coder_allocate(struct coder *coder, uint64_t count, size_t item_size);

/* How many items an array has. The caller then codes each, as long as there is no fault. */
#define coder_count(coder, array) \
	({ \
		uint64_t count_ = (array)->count; \
		coder_number(coder, &count_); \
		if ((coder)->in && count_ > 0 && \
		    ((array)->items = coder_allocate(coder, count_, sizeof(*(array)->items)))) \
			(array)->count = (array)->capacity = count_; \
	})

#define coder_for_each(coder, item, array) \
	coder_count(coder, array); \
	array_for_each(item, array) \
		if (!(coder)->fault)

/* Whether a pointer is NULL. Gives a reader room for what it points to, and returns if it does. */
#define coder_has(coder, pointer) \
	({ \
		bool is_there_ = *(pointer) != NULL; \
		coder_number(coder, &is_there_); \
		if ((coder)->in && is_there_) \
			*(pointer) = coder_allocate(coder, 1, sizeof(**(pointer))); \
		*(pointer) != NULL; \
	})

void coder_buffer(struct coder *coder, struct buffer *buffer);

/* A reader's is never NULL, unless there is a fault. */
void coder_blob(struct coder *coder, struct blob **blob);

/* TRAVEL_REGSET_EXTENDED, or NULL. */
void coder_extended(struct coder *coder, struct blob **extended);
