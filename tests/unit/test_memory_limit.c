#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "server/travel/memory_limit.h"
#include "tests/unit/unit.h"

/* A folder has no text. */
static const struct {
	const char *path, *text;
} groups[] = {
	{ "slice", NULL },	 { "slice/memory.max", "3000\n" },
	{ "slice/free", NULL },	 { "slice/free/memory.max", "max\n" },
	{ "slice/tight", NULL }, { "slice/tight/memory.max", "2000\n" },
	{ "memory", NULL },	 { "memory/memory.limit_in_bytes", "9000\n" },
	{ "memory/job", NULL },	 { "memory/job/memory.limit_in_bytes", "1000\n" },
};

TEST(the_lowest_limit_along_a_path_counts)
{
	char root[] = "/tmp/groups-XXXXXX";
	int folder = open(mkdtemp(root), O_PATH);

	assert_int_equal(memory_limit_of_groups(root, "0::/slice\n"), UINT64_MAX);
	for (size_t i = 0; i < COUNT_OF(groups); i++) {
		int fd;

		if (!groups[i].text) {
			assert_int_equal(mkdirat(folder, groups[i].path, 0700), 0);
			continue;
		}
		fd = openat(folder, groups[i].path, O_CREAT | O_WRONLY, 0600);
		dprintf(fd, "%s", groups[i].text);
		close(fd);
	}
	assert_int_equal(memory_limit_of_groups(root, "0::/slice/tight\n"), 2000);
	assert_int_equal(memory_limit_of_groups(root, "0::/slice/free\n"), 3000);
	assert_int_equal(memory_limit_of_groups(root, "5:pids:/a\n4:memory:/job\n0::/slice\n"),
			 1000);
	assert_int_equal(memory_limit_of_groups(root, "4:memory:/seen/from/the/host\n"), 9000);
	assert_int_equal(memory_limit_of_groups(root, ""), 9000);
	close(folder);
	file_remove_tree(root);
}

RUN_TESTS(cmocka_unit_test(the_lowest_limit_along_a_path_counts))
