/* The dynamic loader's lists of modules, as <link.h> describes them. */
#pragma once

#include "server/objects/program_view.h"

/* A `struct r_debug`. */
struct link_namespace {
	addr_t first_module, next;
};

struct link_module {
	addr_t address; /* of its `struct link_map` */
	addr_t bias, name, dynamic;
};

/* Set `next`, and `previous` if that is not the head of its list, and zero the rest. */
struct link_walk {
	addr_t next, previous;
	addr_t first;
	unsigned steps;
};

/*
 * Where the loader publishes the first namespace, and that namespace's address, which is zero
 * until the loader has started. -ENOENT if the executable has no such place.
 */
int link_map_find_root(const struct program_view *view, addr_t *slot, addr_t *root);

bool link_map_read_namespace(const struct program_view *view, addr_t address,
			     struct link_namespace *space);

/* False at the end of the list, or where it is damaged or loops. */
bool link_map_next(const struct program_view *view, struct link_walk *walk,
		   struct link_module *module);
