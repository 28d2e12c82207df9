/* A line of /proc/PID/maps, which both programs read. */
#pragma once

#include "protocol/scanner.h"

struct maps_line {
	struct range range;
	int protection; /* PROT_READ and the like */
	bool is_shared;
	uint64_t offset, device, inode;
	struct scanner name;
};

/* `text` has no newline. */
bool maps_line_parse(struct scanner text, struct maps_line *line);
