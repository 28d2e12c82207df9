#include <ctype.h>

#include "protocol/codec.h"
#include "tests/unit/unit.h"

TEST(only_hex_digits_have_a_value)
{
	for (int c = 0; c < 256; c++)
		assert_int_equal(hex_digit((char)c) >= 0, isxdigit(c) != 0);
	assert_int_equal(hex_digit('F'), 15);
}

TEST(hex_goes_both_ways)
{
	struct buffer out = { 0 };
	char bytes[3];

	hex_encode(&out, "\x00\x9a\xff", 3);
	assert_buffer_and_free(&out, "009aff");
	assert_true(hex_decode(bytes, "009AfF", 3));
	assert_memory_equal(bytes, "\x00\x9a\xff", 3);
	assert_false(hex_decode(bytes, "009g", 2));
}

TEST(binary_keeps_every_byte)
{
	struct buffer wire = { 0 }, back = { 0 };
	unsigned char bytes[256];

	for (size_t i = 0; i < sizeof(bytes); i++)
		bytes[i] = (unsigned char)i;
	binary_encode(&wire, bytes, sizeof(bytes));
	assert_true(binary_decode(&back, wire.data, wire.size));
	assert_int_equal(back.size, sizeof(bytes));
	assert_memory_equal(back.data, bytes, sizeof(bytes));
	buffer_free(&wire);
	buffer_free(&back);
}

TEST(binary_escapes_are_whole)
{
	struct buffer out = { 0 };

	binary_encode(&out, "a$#*}", 5);
	assert_buffer_and_free(&out, "a}\x04}\x03}\n}]");
	assert_false(binary_decode(&out, "ab}", 3));
	buffer_free(&out);
}

TEST(numbers_have_no_leading_zeros)
{
	struct buffer out = { 0 };

	hex_encode_number(&out, 0);
	hex_encode_number(&out, 0xa0b);
	hex_encode_number(&out, UINT64_MAX - 1);
	assert_buffer_and_free(&out, "0a0bfffffffffffffffe");
}

TEST(what_fits_is_the_most_that_does)
{
	static const char text[] = "a$$ plain for longer than two whole lanes of it #*b}";

	for (size_t room = 0; room < 2 * sizeof(text); room++) {
		size_t count = binary_fitting(text, sizeof(text), room);
		struct buffer out = { 0 };

		binary_encode(&out, text, count);
		assert_true(out.size <= room);
		if (count < sizeof(text)) {
			binary_encode(&out, text + count, 1);
			assert_true(out.size > room);
		}
		buffer_free(&out);
	}
}

RUN_TESTS(cmocka_unit_test(numbers_have_no_leading_zeros),
	  cmocka_unit_test(what_fits_is_the_most_that_does),
	  cmocka_unit_test(only_hex_digits_have_a_value), cmocka_unit_test(hex_goes_both_ways),
	  cmocka_unit_test(binary_keeps_every_byte), cmocka_unit_test(binary_escapes_are_whole))
