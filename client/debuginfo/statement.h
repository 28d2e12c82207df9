/* Where the statements of a function begin, by its line table. */
#pragma once

#include "client/debuginfo/function.h"

/*
 * Statements that have no code share an address with the next. gcc numbers the states between
 * them, from zero, and calls those views.
 */
struct statement {
	addr_t address;
	unsigned view;
	struct source_line line;
	int column;
	struct function owner; /* the copy of the function that the line is in */
};

typedef ARRAY(struct statement) statement_list;

typedef bool statement_filter(Dwarf_Die *unit, struct source_line line, void *context);

/*
 * Appends those in the code of the out-of-line function `outer` that `accept` takes. A line that
 * has no statement of its own but holds an inlined call begins where that does.
 */
int statements_find(const struct function *outer, statement_filter *accept, void *context,
		    statement_list *found);

/* Where the parameters of an out-of-line function have reached their places. It may be the entry.
 */
addr_t statements_prologue_end(const struct function *outer);
