#include <errno.h>

#include "base/array.h"
#include "base/error.h"
#include "tests/unit/unit.h"

TEST(printf_fits_every_length)
{
	for (int width = 1; width < 300; width++) {
		struct buffer out = { 0 };

		buffer_add_char(&out, '<');
		buffer_printf(&out, "%*d", width, 7);
		assert_int_equal(strlen(buffer_string(&out)), width + 1);
		assert_int_equal(out.data[width], '7');
		buffer_free(&out);
	}
}

TEST(failure_sticks_until_cleared)
{
	struct buffer out = { 0 };

	buffer_add_string(&out, "kept");
	assert_null(buffer_reserve(&out, SIZE_MAX - 2));
	buffer_add_string(&out, "dropped");
	assert_int_equal(buffer_status(&out), -ENOMEM);
	assert_string_equal(buffer_string(&out), "");
	buffer_clear(&out);
	buffer_add_string(&out, "again");
	assert_buffer_and_free(&out, "again");
}

TEST(drop_front_keeps_the_rest)
{
	struct buffer out = { 0 };

	buffer_drop_front(&out, 0);
	buffer_add_string(&out, "abcdef");
	buffer_drop_front(&out, 2);
	assert_buffer_and_free(&out, "cdef");
}

TEST(array_grows_and_removes)
{
	ARRAY(int) numbers = { 0 };
	int sum = 0;

	for (int i = 1; i <= 100; i++)
		assert_true(array_push(&numbers, i));
	array_swap_remove(&numbers, 0);
	array_for_each(number, &numbers)
		sum += *number;
	assert_int_equal(sum, 5049);
	array_free(&numbers);
	assert_int_equal(numbers.count, 0);
}

TEST(ranges_are_half_open_and_never_wrap)
{
	assert_true(range_contains(range_at(16, 4), 19));
	assert_false(range_contains(range_at(16, 4), 20));
	assert_true(range_overlaps(range_at(16, 4), range_at(19, 1)));
	assert_false(range_overlaps(range_at(16, 4), range_at(20, 1)));
	assert_int_equal(range_size(range_at(UINT64_MAX - 3, 100)), 3);
}

TEST(errors_name_the_cause)
{
	struct error error;

	assert_int_equal(error_system(&error, -ENOENT, "cannot run %s", "x"), -ENOENT);
	assert_string_equal(error.text, "cannot run x: No such file or directory");
	error_set(&error, -EINVAL, "%1000d", 1);
	assert_int_equal(strlen(error.text), sizeof(error.text) - 1);
}

RUN_TESTS(cmocka_unit_test(printf_fits_every_length),
	  cmocka_unit_test(failure_sticks_until_cleared),
	  cmocka_unit_test(drop_front_keeps_the_rest), cmocka_unit_test(array_grows_and_removes),
	  cmocka_unit_test(ranges_are_half_open_and_never_wrap),
	  cmocka_unit_test(errors_name_the_cause))
