/* One value of a probe, compiled for one site. */
#pragma once

#include "client/probe/location.h"

enum {
	FETCH_MAX_STRING = 1024, /* bytes, with the NUL */
	FETCH_MAX_BYTES = 64,	 /* of a structure or an array that is taken whole */
};

enum fetch_state {
	FETCH_READY,
	FETCH_OPTIMISED_OUT,
	FETCH_OUT_OF_REACH,
	FETCH_ELSEWHERE, /* a return probe reads it at the other end of the call */
};

struct fetch {
	char *name;
	const struct value_spec *spec;
	enum fetch_state state;
	enum value_format format;
	uint64_t size;	       /* in bytes; for a string, that of its array or else zero */
	Dwarf_Die enumeration; /* its type if that is one; else zeroed */

	struct term term;     /* the number, or the address of the string or the bytes */
	struct buffer kernel; /* as uprobe_events takes it, or empty */
};

typedef ARRAY(struct fetch) fetch_list;

/*
 * Appends one, or many for $vars and $params. They point into `spec`. If no variable has the name
 * there, it fails with -ESRCH, and yet appends one that is out of reach.
 */
int fetch_compile(const struct binary *binary, const struct site *site,
		  const struct value_spec *spec, fetch_list *fetches, struct error *error);

/* The same for a variable, but the term is the address of its `size` bytes. */
int fetch_locate(const struct binary *binary, const struct site *site,
		 const struct value_spec *spec, fetch_list *fetches, struct error *error);

void fetch_free(struct fetch *fetch);
