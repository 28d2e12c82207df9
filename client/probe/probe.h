/* A probe, compiled for one binary. */
#pragma once

#include "client/probe/fetch.h"

struct probe_point {
	struct site site;
	fetch_list fetches; /* their names differ */
};

/* Starts zeroed. */
struct probe {
	ARRAY(struct probe_point) points; /* in order of address */
};

/* Fails as sites_find() does. It points into `spec`. probe_free() may follow even a failure. */
int probe_compile(struct probe *probe, const struct binary *binary, const struct probe_spec *spec,
		  struct error *error);
void probe_free(struct probe *probe);
