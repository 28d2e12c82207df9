#include "client/debuginfo/bytes.h"

bool scan_part(struct scanner *bytes, uint64_t size, struct scanner *part)
{
	if (!bytes->next || size > scanner_left(bytes))
		return false;
	*part = scanner_over(bytes->next, size);
	bytes->next = part->end;
	return true;
}

bool scan_fixed(struct scanner *bytes, size_t size, uint64_t *value)
{
	struct scanner part;

	*value = 0;
	if (!scan_part(bytes, size, &part))
		return false;
	while (size-- > 0)
		*value = *value << 8 | (uint8_t)part.next[size];
	return true;
}

bool scan_uleb(struct scanner *bytes, uint64_t *value)
{
	uint64_t byte;

	*value = 0;
	for (unsigned shift = 0; shift < 64 && scan_fixed(bytes, 1, &byte); shift += 7) {
		*value |= (byte & 0x7f) << shift;
		if (byte < 0x80)
			return true;
	}
	return false;
}
