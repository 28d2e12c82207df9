"""Waits that a stop interrupts, which AArch64's kernel cannot be asked to restart."""

import pytest

CASES = ["times_out", "ends_otherwise", "stops_after_a_handler"]


@pytest.mark.parametrize("case", CASES)
@pytest.mark.parametrize("is_recorded", [False, True], ids=["plain", "recorded"])
def test_a_wait_outlasts_ignored_signals(debug, assert_native_result, case, is_recorded):
    argv = ["waits", case]
    gdb = debug(argv)
    if is_recorded:
        gdb.record("bts")
    gdb.run_to("done")
    assert_native_result(gdb, argv)


@pytest.mark.parametrize("case", CASES)
def test_a_wait_outlasts_stops(debug, assert_native_result, case):
    argv = ["waits", case, "quietly"]
    gdb = debug(argv)
    gdb.run("break disturb", "ignore $bpnum 100000")
    gdb.run_to("done")
    assert_native_result(gdb, argv)
