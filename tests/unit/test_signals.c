#include <signal.h>

#include "protocol/signals.h"
#include "tests/unit/unit.h"

TEST(numbers_are_the_protocols)
{
	assert_int_equal(signal_to_wire(SIGUSR1), 30);
	assert_int_equal(signal_to_wire(SIGBUS), 10);
	assert_int_equal(signal_to_wire(34), 46);
	assert_int_equal(signal_to_wire(65), WIRE_SIGNAL_UNKNOWN);
	assert_int_equal(signal_from_wire(7), -1);
}

TEST(every_signal_comes_back)
{
	for (int signal = 0; signal <= SIGNAL_COUNT; signal++)
		assert_int_equal(signal_from_wire(signal_to_wire(signal)), signal);
}

RUN_TESTS(cmocka_unit_test(numbers_are_the_protocols), cmocka_unit_test(every_signal_comes_back))
