#include "protocol/scanner.h"
#include "tests/unit/unit.h"

#define OVER(text) (&(struct scanner[]){ scanner_of(text) }[0])

TEST(numbers_fit_in_64_bits)
{
	uint64_t value;

	assert_true(scan_hex(OVER("000ffffffffffffffff,"), &value));
	assert_int_equal(value, UINT64_MAX);
	assert_false(scan_hex(OVER("10000000000000000"), &value));
	assert_false(scan_hex(OVER("-1"), &value));
	assert_false(scan_hex(OVER(""), &value));
}

TEST(ranges_do_not_wrap)
{
	struct range range = { 0 };

	assert_true(scan_range(OVER("1000,10"), &range));
	assert_int_equal(range.end, 0x1010);
	assert_false(scan_range(OVER("ffffffffffffffff,2"), &range));
	assert_false(scan_range(OVER("1000,"), &range));
}

TEST(fields_and_literals)
{
	struct scanner input = scanner_of("vCont;;c");
	struct scanner field = scan_field(&input, ';');

	assert_true(scan_equals(&field, "vCont"));
	assert_false(scan_equals(&field, "vCon"));
	assert_false(scan_literal(&field, "vCont;"));
	field = scan_field(&input, ';');
	assert_true(scan_end(&field));
	field = scan_field(&input, ';');
	assert_true(scan_char(&field, 'c'));
	assert_true(scan_end(&input));
}

TEST(hex_data_is_checked)
{
	struct buffer out = { 0 };
	char two[2];

	assert_true(scan_hex_string(OVER("6869;"), &out));
	assert_buffer_and_free(&out, "hi");
	assert_false(scan_hex_bytes(OVER("686"), &out));
	assert_false(scan_hex_string(OVER("6800"), &out));
	assert_false(scan_hex_exact(OVER("686"), two, sizeof(two)));
	assert_false(scan_binary(OVER("}"), &out));
	buffer_free(&out);
}

RUN_TESTS(cmocka_unit_test(numbers_fit_in_64_bits), cmocka_unit_test(ranges_do_not_wrap),
	  cmocka_unit_test(fields_and_literals), cmocka_unit_test(hex_data_is_checked))
