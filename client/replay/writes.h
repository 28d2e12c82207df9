/* `log --writes`: each write to a variable in a saved history. */
#pragma once

#include "client/decode/history.h"
#include "client/export/output.h"
#include "client/replay/playback.h"

struct writes_query {
	const char *text; /* as for watched_find() */
	uint64_t end;	  /* a moment */
	pid_t tid;	  /* zero for all */
	uint64_t last;	  /* zero for all */
};

int writes_list(struct output *output, struct decoder *decoder, struct recorded_process *process,
		const struct writes_query *query, struct error *error);
