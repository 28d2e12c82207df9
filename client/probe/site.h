/* The addresses that the place of a probe stands for. */
#pragma once

#include "client/debuginfo/function.h"
#include "client/probe/binary.h"
#include "client/probe/spec.h"

enum {
	PROBE_MAX_SITES = 1000,
};

enum site_role {
	SITE_HIT,
	SITE_REPEAT,	/* whatever gets here has passed a hit for the same call or line */
	SITE_GATE,	/* the entry of a function, for a site that needs one */
	SITE_CALL,	/* a call begins, for a return probe */
	SITE_RETURN,	/* the instruction that ends it */
	SITE_TAIL_CALL, /* a jump that may leave another function to end it */
};

struct site {
	addr_t address;
	enum site_role role;
	struct function function;
	unsigned view;	 /* see struct statement */
	bool is_entry;	 /* a variable counts even if it arrives at a later view */
	bool needs_gate; /* a loop comes back here, so only the first hit of a call counts */
	unsigned line;
	int column;
};

typedef ARRAY(struct site) site_list;

/*
 * Fills `sites`, in order of address. With `skips_prologue`, an entry moves on to where the
 * parameters can be read. Fails with -ENOENT if the binary lacks the function or the file
 * altogether, with -EINVAL if it has no such place there, and with -ENOTSUP for an indirect
 * function.
 */
int sites_find(const struct binary *binary, const struct probe_spec *spec, bool skips_prologue,
	       site_list *sites, struct error *error);

static inline bool site_is_exit(const struct site *site)
{
	return site->role == SITE_RETURN || site->role == SITE_TAIL_CALL;
}
