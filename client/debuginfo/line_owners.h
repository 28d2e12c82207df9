/*
 * Which copy of a function a line of source belongs to. The address does not tell: a statement can
 * begin with code of a function that it calls, or have no code. So the line belongs to the function
 * that was declared last before it, and to the nearest copy of that.
 */
#pragma once

#include "client/debuginfo/function.h"

typedef ARRAY(struct line_claim) line_claim_list;

struct line_owners {
	function_list copies;	 /* as functions_within() gives them */
	line_claim_list by_line; /* and then by address */
	line_claim_list by_address;
};

/* False if memory ran out. It is freed either way. */
bool line_owners_read(struct line_owners *owners, const struct function *outer);
void line_owners_free(struct line_owners *owners);

const struct function *line_owners_find(const struct line_owners *owners, addr_t address,
					struct source_line line);
