/* What the user asked of one capture. */
#pragma once

#include "client/capture/probe_requests.h"
#include "client/capture/snapshot.h"
#include "protocol/tree.h"

struct travel_options {
	bool is_on, shuffles;
	uint64_t history_size; /* zero leaves it to the stub */
	unsigned cpu_level;    /* zero hides nothing */
};

struct capture_options {
	struct travel_options travel;
	bool has_format;
	enum recording_format format;
	uint64_t buffer_size;
	uint64_t size_limit; /* of the recording on disk */
	enum tree_keep keep;
	enum snapshot_memory memory;
	probe_request_list *requests;
	const char *source_folder;	      /* or NULL */
	const char *const *debug_directories; /* NULL, or a list that ends in NULL */
};
