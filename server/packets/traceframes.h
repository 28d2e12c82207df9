#pragma once

#include "server/packets/session.h"

/* The qXfer object that lists what the selected frame holds. */
int traceframe_read_info(struct session *session, struct scanner annex, struct buffer *xml);

/* What the selected frame shows from `address` on. Returns how many bytes that is. */
size_t traceframe_read_memory(struct session *session, addr_t address, void *out, size_t size);
