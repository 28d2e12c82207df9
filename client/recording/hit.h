/* The hits of probes, and the file that keeps them. */
#pragma once

#include <sys/types.h>

#include "base/array.h"
#include "protocol/scanner.h"

#define HIT_UNPLACED UINT64_MAX

/* The letter before the text of a value. */
enum hit_value_kind {
	HIT_NUMBER = 'n', /* as JSON writes one */
	HIT_STRING = 's', /* from the program */
	HIT_WORDS = 'w',  /* ours: a number in hex, or why there is no value */
};

struct hit {
	uint64_t sequence; /* among those of every thread */
	pid_t tid;
	addr_t address;

	/*
	 * Its place, counted back from the end of its piece of trace: in instructions, its own
	 * included, or else in later visits to its address. Either may be HIT_UNPLACED.
	 */
	uint64_t age, later_visits;

	/* The probe's name, a name and a value for each value, and an empty one. NULs end each. */
	char *fields;
};

typedef ARRAY(struct hit) hit_list;

struct hit_value {
	const char *name, *text;
	enum hit_value_kind kind;
};

static inline const char *hit_probe(const struct hit *hit)
{
	return hit->fields;
}

/* Steps through the values. `value` starts zeroed. */
bool hit_next_value(const struct hit *hit, struct hit_value *value);

/* Appends a copy of `hit` whose fields are a copy of `fields`. False if memory ran out. */
bool hit_list_add(hit_list *hits, struct hit hit, struct scanner fields);

/* The index of the first with that sequence number or a later one. */
size_t hit_list_find(const hit_list *hits, uint64_t sequence);

void hit_list_drop_oldest(hit_list *hits, size_t count);
void hit_list_free(hit_list *hits);

/* One hit as the file has it. Scanning leaves `hit->fields` alone, and checks `fields`. */
void hit_encode(struct buffer *out, const struct hit *hit);
bool hit_scan(struct scanner *file, struct hit *hit, struct scanner *fields);
