/* A trace as the XML of qXfer:btrace. That is several times its size, so it is made in parts. */
#pragma once

#include "server/trace/recorder.h"

/* A zeroed document has no parts. */
struct trace_document {
	struct trace trace;
	struct cpu cpu;
	bool has_cpu;
	enum {
		DOCUMENT_ENDED,
		DOCUMENT_AT_HEAD,
		DOCUMENT_IN_BODY,
	} place;
	size_t left; /* blocks, or bytes of the stream */
};

/* Takes over the contents of `trace`. `cpu` wrote it, and is NULL if software did. */
void trace_document_init(struct trace_document *document, struct trace trace,
			 const struct cpu *cpu);

/* Appends the next part, of up to about 64 KiB. The document must not have ended. */
void trace_document_write(struct trace_document *document, struct buffer *xml);

void trace_document_rewind(struct trace_document *document);
void trace_document_free(struct trace_document *document);
