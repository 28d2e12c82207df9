/* The breakpoints of --until, which follow the program's code as it comes and goes. */
#pragma once

#include "client/capture/target.h"
#include "client/recording/recording.h"

/* Starts zeroed, but for `function`, which is NULL if there is to be no such end. */
struct until {
	const char *function;
	ARRAY(addr_t) breakpoints;
	ARRAY(struct range) searched;
	bool was_found;
};

/* Sets breakpoints in those regions of `map` that are new. */
int until_update(struct until *until, struct target *target, const struct code_map *map,
		 struct error *error);

/* Takes them out of code that is about to change. */
int until_withdraw(struct until *until, struct target *target, struct range range,
		   struct error *error);

/* After an exec, which leaves none. */
void until_reset(struct until *until);

bool until_has_breakpoint(const struct until *until, addr_t address);
