/* The instructions of one out-of-line function, and where control can go among them. */
#pragma once

#include "arch/insn.h"
#include "client/debuginfo/function.h"
#include "client/probe/binary.h"

struct flow_step {
	struct insn insn;
	bool is_target; /* of a direct jump */
	bool is_barrier, is_reached;
};

struct flow {
	ARRAY(struct flow_step) steps; /* in order of address */
};

/* Fails with -EILSEQ if some of the code cannot be decoded. flow_free() may follow even that. */
int flow_read(struct flow *flow, const struct binary *binary, const struct function *outer,
	      struct error *error);
void flow_free(struct flow *flow);

/* NULL unless an instruction of the function starts there. */
struct flow_step *flow_at(const struct flow *flow, addr_t address);

/*
 * Whether control can get to `to` after running `from`, without running a barrier on the way.
 * True if memory ran out.
 */
bool flow_leads(struct flow *flow, struct flow_step *from, const struct flow_step *to);
