/* Listing each write to a few bytes, as a replay makes them. */
#pragma once

#include "protocol/playback.h"
#include "server/travel/search.h"

struct write {
	uint64_t clock;
	pid_t tid;
	addr_t pc;
	uint8_t old[PLAYBACK_MOST_WATCHED], new[PLAYBACK_MOST_WATCHED];
};

/* Starts zeroed, but for `range`. */
struct writes {
	struct range range;
	uint8_t value[PLAYBACK_MOST_WATCHED]; /* as last seen; zeros while it is not mapped */
	ARRAY(struct write) list;
	bool has_failed;
};

/* Before each run or event, since a change of mappings is no write. */
void writes_look(struct writes *writes, struct replay *replay);

void writes_take_hit(struct writes *writes, struct replay *replay, const struct hit *hit);
