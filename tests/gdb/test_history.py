"""The history that GDB decodes equals a plain stepi run, address for address."""

import pytest

BRANCHES = ["loops", "jump_if_rcx_zero", "return_and_pop", "push_and_return", "call_next",
            "edited_return", "into_an_instruction", "branch_to_next", "through_the_stack",
            "prefixed", "repeats"]


@pytest.mark.parametrize("case", ["formatting", "sorting", "vdso", "long_jump", "recursion"])
def test_ordinary_code(check_recording, program, recorder, trace_format, case):
    check_recording([program("flow.c"), case], recorder, trace_format)


@pytest.mark.parametrize("case", BRANCHES)
def test_odd_branches(check_recording, program, recorder, trace_format, case):
    check_recording([program("branches.c"), case], recorder, trace_format)


def test_lazy_binding(check_recording, oracle, program, recorder, trace_format):
    lazy, bound = ([program("flow.c", *flags), "library_calls"] for flags in (["-Wl,-z,lazy"], []))
    assert len(oracle(lazy)) > len(oracle(bound)) + 500
    check_recording(lazy, recorder, trace_format)


def test_exceptions(check_recording, program, recorder, trace_format):
    thrower = program("exceptions.cc", "-static-libstdc++", "-static-libgcc")
    check_recording([thrower, "throw_and_catch"], recorder, trace_format)


def test_clock_in_the_vdso(debug, program, recorder, trace_format):
    gdb = debug([program("flow.c"), "vdso_clock"], recorder)
    gdb.record(trace_format)
    gdb.run_to("done")
    history = gdb.history()
    gdb.assert_possible_path(history)
    assert gdb.address("__vdso_clock_gettime") in history


def test_nothing_recorded_yet(debug, program, recorder, trace_format):
    gdb = debug([program("flow.c"), "calls"], recorder)
    gdb.record(trace_format)
    assert gdb.history() == []
    assert "Recorded 0 instructions" in gdb.run("info record")
