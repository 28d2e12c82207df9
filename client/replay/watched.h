/* Finding the bytes that `log --writes` names, as a debugger would at a history's opening. */
#pragma once

#include "client/probe/value_spec.h"
#include "client/replay/replayer.h"

struct watched {
	struct range range;
	enum value_format format;
};

/* `text` is a value as probes take it, or an address with a type such as :u32 if need be.
 * `map` is the code at the opening. */
int watched_find(struct replayer *replayer, const struct recorded_process *process,
		 const struct code_map *map, const char *text, struct watched *watched,
		 struct error *error);
