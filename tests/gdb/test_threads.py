"""Each thread has a history of its own."""

import re

import pytest


@pytest.mark.parametrize("recorder, count", [("translate", 200), ("step", 8)])
def test_threads_started_while_recording(debug, program, assert_native_result, recorder, count,
                                         trace_format):
    argv = [program("threads.c"), "crowd", count]
    gdb = debug(argv, recorder)
    gdb.record(trace_format, 64 << 10)
    gdb.run_to("all_arrived")
    assert gdb.rounds_of_each_thread("work") == list(range(count + 1))
    status = gdb.run("monitor trace status")
    assert len(re.findall(rf"(?m)^(?=.*\b{recorder}\b).*\b{trace_format}\b", status)) == count + 1
    assert_native_result(gdb, argv)


def test_threads_that_come_and_go(check_recording, program, recorder, trace_format):
    check_recording([program("threads.c"), "short_lives"], recorder, trace_format, exact=False)


def test_cancellation(check_recording, program, recorder):
    with_unwinder = program("threads.c", "-Wl,--no-as-needed", "-lgcc_s")
    check_recording([with_unwinder, "cancellation"], recorder, "pt", exact=False)


def test_recording_starts_while_threads_are_blocked(debug, program, assert_native_result, recorder,
                                                    trace_format):
    argv = [program("threads.c"), "crowd", 4]
    gdb = debug(argv, recorder)
    gdb.run_to("all_arrived")
    gdb.record(trace_format)
    gdb.run_to("done")
    gdb.assert_possible_path(gdb.history())
    assert_native_result(gdb, argv)
