"""32-bit x86 programs under the 64-bit stub."""

import re

import pytest

from harness.tracectl import tracectl


@pytest.fixture
def narrow(program):
    return program("portable.c", compiler="i686-linux-gnu-gcc")


@pytest.mark.parametrize("case", ["calls", "atomics_and_signal"])
def test_history(check_recording, narrow, trace_format, case):
    check_recording([narrow, case], "auto", trace_format)


def test_registers_calls_and_thread_locals(debug, narrow, assert_native_result):
    argv = [narrow, "contention"]
    gdb = debug(argv)
    gdb.run("break leaf if value == 2", "continue", "delete", "set scheduler-locking on")
    assert (gdb.value("sizeof($eip)"), gdb.value("local"), gdb.value("leaf(7)")) == (4, 2, 22)
    gdb.run("set $xmm3.v4_int32[2] = 99", "stepi")
    assert gdb.value("$xmm3.v4_int32[2]") == 99
    gdb.run("set scheduler-locking off")
    assert_native_result(gdb, argv)


def test_watchpoint(debug, narrow, assert_native_result):
    argv = [narrow, "writes"]
    gdb = debug(argv)
    assert "Hardware watchpoint" in gdb.run("watch watched")
    gdb.run("continue", "continue")
    assert gdb.value("watched") == 7
    assert_native_result(gdb, argv)


def test_siginfo_and_the_way_back_from_a_crash(debug, narrow, trace_format):
    gdb = debug([narrow, "crash"])
    gdb.record(trace_format)
    gdb.run("handle SIGSEGV stop", "continue")
    assert gdb.value("$_siginfo.si_signo") == 11
    assert gdb.value("(long)$_siginfo._sifields._sigfault.si_addr") == 0
    gdb.run("break *leaf", "reverse-continue")
    assert gdb.pc == gdb.address("leaf")


@pytest.mark.parametrize("widens", [False, True])
def test_exec_changes_the_word_size(debug, oracle, program, narrow, trace_format, widens):
    first, second = [program("portable.c"), narrow][::-1 if widens else 1]
    gdb = debug([first, "becomes", second, "calls"])
    gdb.record(trace_format)
    gdb.run("catch exec", "continue", "delete")
    assert gdb.value("sizeof($pc)") == (8 if widens else 4)
    gdb.run_to("begin")
    if "No recording" not in gdb.run("info record"):
        gdb.run("record stop")
    gdb.record(trace_format)
    gdb.run_to("done")
    gdb.assert_history(oracle([second, "calls"]))
    assert gdb.finish_program() == 0


def test_tracectl(program, tmp_path, trace_format):
    # Static, so as not to step through the dynamic loader.
    narrow = program("portable.c", "-static", compiler="i686-linux-gnu-gcc")
    tracectl("record", f"--format={trace_format}", "--until=done", "--buffer-size=64K",
             "-o", tmp_path / "trace", narrow, "calls")
    log = tracectl("log", "--last=60", tmp_path / "trace")
    assert len(re.findall(r"\bleaf\b", log.stdout)) == 16
