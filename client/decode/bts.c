#include <endian.h>

#include "client/decode/walk.h"

enum {
	RECORDS_BETWEEN_REPORTS = 1 << 14
};

int walk_bts(struct walk *walk, uint64_t offset, struct error *error UNUSED)
{
	const struct bts_record *records = (const struct bts_record *)walk->trace;
	size_t count = walk->piece->trace->size / sizeof(*records);

	for (size_t i = offset / sizeof(*records); i < count && !walk->sink->is_done; i++) {
		addr_t begin = le64toh(records[i].begin), end = le64toh(records[i].end);

		offset = i * sizeof(*records);
		if (end < begin)
			walk_gap(walk, offset, "%s", walk_overflow_reason);
		else /* the newest record ends where the thread stood */
			walk_straight(walk, begin, end, i + 1 < count, offset);
		if (i % RECORDS_BETWEEN_REPORTS == 0)
			walk_advance(walk, offset);
	}
	return 0;
}
