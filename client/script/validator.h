/* Checks the XML that a stub sends against the DTDs of protocol/dtd, which are built in. */
#pragma once

#include "base/error.h"
#include "protocol/scanner.h"

/* Gathers an object that is read a packet at a time. Starts zeroed. */
struct validator {
	struct buffer request; /* up to the offset */
	struct buffer document;
};

/* -EPROTO if `document` is not valid. An object that has no DTD, such as auxv, passes. */
int validator_check(struct scanner object, struct scanner document, struct error *error);

/* Looks at any exchange, and checks an object once it has seen all of it in order. */
int validator_observe(struct validator *validator, struct scanner request, struct scanner reply,
		      struct error *error);

void validator_free(struct validator *validator);
