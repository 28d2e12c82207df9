/* The qXfer object that a client is reading. A zeroed one is none. */
#pragma once

#include "server/packets/trace_document.h"

struct transfer {
	struct buffer name;
	struct buffer text; /* the whole object, or as much of `document` as is in hand */
	uint64_t text_offset;
	struct trace_document document;
};

void transfer_free(struct transfer *transfer);
