/* From an address to the innermost of the entries whose code holds it. */
#pragma once

#include "client/debuginfo/die.h"

/* A range of addresses that belongs to something. Spans nest. */
struct span {
	struct range range;
	unsigned depth;
	void *owner;
	const struct span *enclosing;
};

typedef ARRAY(struct span) span_list;

/* Adds the code of `die`, as far as memory allows. */
void spans_add(span_list *spans, Dwarf_Die *die, void *owner, unsigned depth);
/* Must follow the last addition. */
void spans_index(span_list *spans);

/* NULL if there is none. */
void *spans_owner(const span_list *spans, addr_t address);
