/* The probes and the --until place that were asked for, compiled for code as it is mapped. */
#pragma once

#include "client/probe/probe.h"
#include "client/recording/recording.h"

struct wish {
	struct probe_spec spec;
	bool is_until;
	bool is_in_program; /* so it is not sought in libraries */
	bool was_found;
	int refusal; /* of the binary that came nearest, among those that refused it */
	struct error reason;
};

typedef ARRAY(struct wish) wish_list;

/* A wish in one binary at one address. */
struct binding {
	const struct wish *wish;
	const struct image *image;
	struct binary binary;
	struct probe probe;
};

/* Appends one. Fails with -EINVAL for bad syntax. */
int wish_list_add(wish_list *wishes, const char *text, bool is_until, struct error *error);
void wish_list_free(wish_list *wishes);

/*
 * Gives NULL, and no failure, if the wish is not for this binary. A fault in a probe fails only if
 * `is_program`, since a library may just have something else of the same name.
 */
int binding_create(struct wish *wish, struct image *image, addr_t bias, bool is_program,
		   const char *source_folder, struct binding **result, struct error *error);
void binding_free(struct binding *binding);
