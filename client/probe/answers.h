/* The questions that `tracectl probe` answers. Each appends lines that are safe for a terminal. */
#pragma once

#include "client/probe/binary.h"

struct question {
	const struct binary *binary;
	const char *path; /* of the binary, from the root */
	const char *text;
	bool with_globals;
};

typedef int answerer(const struct question *question, struct buffer *out, struct error *error);

answerer answer_lines, answer_vars, answer_definition, answer_where;
