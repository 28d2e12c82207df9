"""After a crash, the history leads to the instruction that did it."""

import signal

import pytest

# The culprit either ran, and sent the program somewhere impossible, or is itself where it stopped.
CRASHES = [
    ("null_call", signal.SIGSEGV, True),
    ("return_to_nowhere", signal.SIGSEGV, True),
    ("jump_to_data", signal.SIGSEGV, True),
    ("return_to_text", signal.SIGSEGV, False),
    ("null_store", signal.SIGSEGV, False),
    ("division", signal.SIGFPE, False),
    ("undecodable", signal.SIGILL, False),
]


def crash_site(gdb):
    return [gdb.value(f"(unsigned long){name}") for name in (
        "$pc", "$sp", "$rax", "$_siginfo.si_code", "$_siginfo._sifields._sigfault.si_addr")]


@pytest.mark.parametrize("case, number, culprit_ran", CRASHES, ids=[row[0] for row in CRASHES])
def test_crash(debug, debug_natively, program, recorder, trace_format, case, number, culprit_ran):
    argv = [program("crashes.c"), case]
    gdb, native = debug(argv, recorder), debug_natively(argv)
    path = native.step_to("done")
    gdb.record(trace_format)
    gdb.run(f"handle {number.name} stop", "continue")
    assert crash_site(gdb) == crash_site(native)
    gdb.assert_history(path)
    if culprit_ran:
        gdb.run("reverse-stepi")
    assert gdb.pc == gdb.address(f"{case}_culprit")
    if culprit_ran:
        gdb.run("record goto end")
    assert gdb.finish_program() == -number
