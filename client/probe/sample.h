/* What a tracepoint collects for a probe, and the values that its frames then hold. */
#pragma once

#include <sys/types.h>

#include "client/probe/probe.h"

/* The state variables that carry numbers into a frame. */
enum {
	VARIABLE_TID = 2,
	VARIABLE_POSITION,
	VARIABLE_FRAME,
	VARIABLE_RETURN_ADDRESS,
	VARIABLE_OPERAND, /* a condition's come in pairs: the number of one, and then its value */
	VARIABLE_FIRST_VALUE,
};

/*
 * The landing of a tail call is the return address of the function that made it: the callee returns
 * there.
 */
struct sample_plan {
	const struct binary *binary;
	const struct probe_point *point;
	bool is_landing;
};

/* Appends the actions as QTDP takes them, with a newline after each. */
void sample_add_actions(struct buffer *out, const struct sample_plan *plan);

/* Pushes where the function will return to, as it leaves by a tail call. */
void sample_return_address(struct term *term, const struct abi *abi);

/* One trace frame. A member that was not collected is zero. */
struct sample {
	pid_t tid;
	uint64_t position;
	addr_t frame, return_address;
	struct scanner operands, values; /* the blocks after those */
};

struct sample sample_scan(struct scanner blocks);

/* Runs a point's late test. `earlier` has the operands of the start of the call, or is empty. */
bool sample_passes(const struct probe_point *point, const struct sample *sample,
		   struct scanner earlier);

/*
 * Appends a name and a value for each fetch, as a struct hit has them. `earlier` is what this gave
 * for the start of the call, or empty.
 */
void sample_add_values(struct buffer *out, const struct probe_point *point,
		       const struct sample *sample, struct scanner earlier);

/* Appends one value as a struct hit has it, from its bytes in memory. There is at least one. */
void sample_add_memory(struct buffer *out, enum value_format format, struct scanner bytes);
