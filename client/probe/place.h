/* The functions and the statements that the place of a probe names. Results are appended. */
#pragma once

#include "client/debuginfo/statement.h"
#include "client/probe/binary.h"
#include "client/probe/spec.h"

/* Fails with -ENOENT, and names some that it has, if the binary has no such function. */
int place_functions(const struct binary *binary, const struct probe_spec *spec,
		    function_list *found, struct error *error);

/*
 * All the statements of `functions`; or, if the place has no function, those of its file.
 * Fails with -ENOENT if the binary has no code from that file.
 */
int place_statements(const struct binary *binary, const struct probe_spec *spec,
		     const function_list *functions, statement_list *found, struct error *error);

/* The number by which the place would name the line of one of those. */
int place_line_number(const struct probe_spec *spec, const struct statement *statement);
