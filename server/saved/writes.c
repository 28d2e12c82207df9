#include "server/saved/writes.h"

void writes_look(struct writes *writes, struct replay *replay)
{
	memset(writes->value, 0, sizeof(writes->value));
	memory_read(&replay->replica.memory, writes->range.start, writes->value,
		    range_size(writes->range));
}

/* An instruction that repeats, or a system call, traps for each part that it writes. */
void writes_take_hit(struct writes *writes, struct replay *replay, const struct hit *hit)
{
	struct write write = { .clock = hit->tick, .tid = hit->tid, .pc = hit->pc };
	size_t count = writes->list.count;

	memcpy(write.old, writes->value, sizeof(write.old));
	writes_look(writes, replay);
	memcpy(write.new, writes->value, sizeof(write.new));
	if (count > 0 && writes->list.items[count - 1].clock == hit->tick)
		memcpy(writes->list.items[count - 1].new, write.new, sizeof(write.new));
	else if (!hit->is_uncertain || memcmp(write.old, write.new, sizeof(write.new)) != 0)
		writes->has_failed |= !array_push(&writes->list, write);
}
