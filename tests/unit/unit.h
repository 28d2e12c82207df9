/* cmocka with the headers that it needs first, and what most unit tests share. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#if !__has_include(<cmocka.h>)
#error "the unit tests need cmocka; install the Debian package libcmocka-dev and configure again"
#endif
#include <cmocka.h>

#include "base/buffer.h"
#include "protocol/scanner.h"

#define TEST(name) static void name(void **state UNUSED)

/* Defines main(). Each argument is a cmocka_unit_test(). */
#define RUN_TESTS(...) \
	int main(void) \
	{ \
		const struct CMUnitTest tests[] = { __VA_ARGS__ }; \
		return cmocka_run_group_tests(tests, NULL, NULL); \
	}

/* Checks a buffer's text, then frees it, which leaves it ready for more. */
#define assert_buffer_and_free(buffer, expected) \
	do { \
		assert_string_equal(buffer_string(buffer), expected); \
		assert_int_equal((buffer)->size, strlen(expected)); \
		buffer_free(buffer); \
	} while (0)
