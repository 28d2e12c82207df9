#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/file.h"
#include "base/log.h"
#include "tests/unit/unit.h"

TEST(reads_a_file_of_many_pages)
{
	int fd = memfd_create("pages", 0);
	struct buffer out = { 0 };

	assert_int_equal(pwrite(fd, "end", 3, 20000), 3);
	assert_int_equal(file_read(&out, "/proc/self/fd/%d", fd), 0);
	assert_int_equal(out.size, 20003);
	assert_string_equal(buffer_string(&out) + 20000, "end");
	buffer_free(&out);
	close(fd);
}

TEST(opens_with_close_on_exec)
{
	int fd = file_open(O_RDONLY, "/dev/%s", "null");
	struct buffer out = { 0 };

	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_int_equal(file_read_link(&out, "/proc/self/fd/%d", fd), 0);
	assert_buffer_and_free(&out, "/dev/null");
	close(fd);
}

TEST(failures_give_their_errno)
{
	struct buffer out = { 0 };

	assert_int_equal(file_read(&out, "/proc/self/absent"), -ENOENT);
	assert_int_equal(file_read(&out, "/"), -EISDIR);
	assert_int_equal(file_read_link(&out, "/"), -EINVAL);
	assert_int_equal(file_open(O_RDONLY, "%*s", PATH_MAX, ""), -ENAMETOOLONG);
	buffer_free(&out);
}

TEST(the_debug_log_is_off_at_first_and_shows_control_bytes)
{
	struct buffer path = { 0 }, out = { 0 };

	buffer_printf(&path, "/proc/self/fd/%d", memfd_create("log", 0));
	assert_int_equal(log_set_debug_file(buffer_string(&path)), 0);
	log_debug("unseen");
	log_set_debug(true);
	log_debug("a%cb", 27);
	assert_int_equal(file_read(&out, "%s", buffer_string(&path)), 0);
	assert_buffer_and_free(&out, "a\\x1bb\n");
	buffer_free(&path);
}

RUN_TESTS(cmocka_unit_test(reads_a_file_of_many_pages), cmocka_unit_test(opens_with_close_on_exec),
	  cmocka_unit_test(failures_give_their_errno),
	  cmocka_unit_test(the_debug_log_is_off_at_first_and_shows_control_bytes))
