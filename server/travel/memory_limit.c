#include "server/travel/memory_limit.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/file.h"
#include "base/macros.h"
#include "server/history/page.h"

enum {
	USUAL_HISTORY_SIZE = 1 << 30
};

/* Versions 2 and 1 of control groups. */
static const struct hierarchy {
	const char *controller, *folder, *file;
} hierarchies[] = {
	{ "::", "", "memory.max" },
	{ ":memory:", "/memory", "memory.limit_in_bytes" },
};

/* A container may have its own group at the root, and none of the path. No limit reads "max". */
static uint64_t lowest_along(const char *root, const struct hierarchy *hierarchy, const char *path)
{
	uint64_t lowest = UINT64_MAX;

	for (const char *end = strchrnul(path, '\n'); end;
	     end = memrchr(path, '/', (size_t)(end - path))) {
		struct buffer text = { 0 };

		file_read(&text, "%s%s%.*s/%s", root, hierarchy->folder, (int)(end - path), path,
			  hierarchy->file);
		lowest = MIN(lowest, strtoull(buffer_string(&text), NULL, 10) ?: lowest);
		buffer_free(&text);
	}
	return lowest;
}

uint64_t memory_limit_of_groups(const char *root, const char *membership)
{
	uint64_t lowest = UINT64_MAX;

	for (size_t i = 0; i < COUNT_OF(hierarchies); i++) {
		const char *line = strstr(membership, hierarchies[i].controller);
		uint64_t limit = lowest_along(root, &hierarchies[i],
					      line ? line + strlen(hierarchies[i].controller) : "");

		lowest = MIN(lowest, limit);
	}
	return lowest;
}

/* Read once, because accounts are kept against it. */
static uint64_t allowed_memory(void)
{
	static uint64_t size;
	struct buffer membership = { 0 };

	if (size == 0) {
		file_read(&membership, "/proc/self/cgroup");
		size = memory_limit_of_groups("/sys/fs/cgroup", buffer_string(&membership));
		size = MIN(size, (uint64_t)sysconf(_SC_PHYS_PAGES) * PAGE_BYTES);
		buffer_free(&membership);
	}
	return size;
}

uint64_t memory_limit_for_replay(void)
{
	return allowed_memory() / 2;
}

uint64_t memory_limit_for_histories(void)
{
	return allowed_memory() / 4;
}

uint64_t memory_limit_for_history(void)
{
	return MIN(memory_limit_for_histories(), (uint64_t)USUAL_HISTORY_SIZE);
}
