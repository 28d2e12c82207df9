"""Debugging and recording leave the program's memory, waits and sanitizers as they are natively."""

import os
import re

import pytest

from harness.process import Stub
from harness.tracectl import TRACECTL, tracectl

ACCT, MEMFD_CREATE = 163, 319


@pytest.mark.parametrize("case", ["remaps", "fills", "patches"])
@pytest.mark.parametrize("removal", ["early", "late"])
def test_a_breakpoint_writes_only_its_own_byte(debug, program, assert_native_result, case, removal):
    argv = [program("reused_code.c"), case]
    gdb = debug(argv)
    gdb.run_to("ready")
    gdb.run("set breakpoint always-inserted on", "break *code", "continue")
    assert gdb.pc == gdb.value("(long)code")
    if removal == "early":
        gdb.run("delete")
    gdb.run_to("reused")
    gdb.run("delete")
    assert_native_result(gdb, argv)


@pytest.mark.parametrize("case", ["times_out", "ends_otherwise", "stops_after_a_handler"])
@pytest.mark.parametrize("is_recorded", [False, True], ids=["plain", "recorded"])
def test_a_disturbed_wait_ends_as_it_would(debug, program, assert_native_result, case, is_recorded):
    argv = [program("waits.c"), case]
    gdb = debug(argv)
    if is_recorded:
        gdb.record("bts")
    gdb.run("break disturb", "ignore $bpnum 100000")
    gdb.run_to("done")
    assert_native_result(gdb, argv)


def test_waits_of_a_32bit_program(debug, program):
    gdb = debug([program("waits.c", "-static", compiler="i686-linux-gnu-gcc"), "times_out"])
    assert gdb.finish_program() == 0


def test_a_recorded_wait_is_timed_from_its_start(debug, program, recorder):
    gdb = debug([program("waits.c"), "is_disturbed_late"], recorder)
    gdb.record("bts")
    assert gdb.finish_program() == 0 and gdb.stub.stdout == "is_disturbed_late: 1\n"


class FilteredStub(Stub):
    def __init__(self, wrapper, *arguments):
        super(Stub, self).__init__([*wrapper, self.PATH, "--once", *arguments])


def record_a_tick(gdb):
    gdb.run("handle all nostop noprint pass", "record btrace bts", "break tick", "continue",
            "continue")
    status = gdb.run("monitor trace status")
    gdb.run("detach")
    return status


def test_a_filter_is_not_taken_for_the_stubs_own(spawn, closing, program, start_gdb):
    filtered = program("filtered.c")
    target = spawn(filtered, MEMFD_CREATE, program("steady.c"), "works")
    target.expect("ready")
    gdb = start_gdb(program("steady.c"))
    gdb.connect(closing(FilteredStub([filtered, ACCT], "--attach", "127.0.0.1:0", target.pid)))
    assert "seccomp" in record_a_tick(gdb)
    target.popen.stdin.close()
    assert target.wait() == 0


def test_a_filter_from_a_common_ancestor_is_the_stubs_own(spawn, program, start_gdb, tmp_path):
    os.mkfifo(tmp_path / "gate")
    script = (f"exec 3<&0; {program('steady.c')} works <&3 & read -r _ <{tmp_path}/gate;"
              f" {Stub.PATH} --once --attach 127.0.0.1:0 $!; wait $!")
    shell = spawn(program("filtered.c"), ACCT, "/bin/sh", "-c", script)
    shell.expect("ready")
    (tmp_path / "gate").write_text("\n")
    gdb = start_gdb(program("steady.c"))
    gdb.run("target remote 127.0.0.1:" + shell.expect(r"on port (\d+)\n", "stderr")[1])
    assert "stepping" not in record_a_tick(gdb)
    shell.popen.stdin.close()
    assert shell.wait() == 0


@pytest.mark.parametrize("call, is_stepped", [(ACCT, False), (MEMFD_CREATE, True)])
def test_a_shared_filter_is_tried_first(closing, program, start_gdb, call, is_stepped):
    argv = [program("flow.c"), "calls"]
    stub = closing(FilteredStub([program("filtered.c"), call], "127.0.0.1:0", *argv))
    gdb = start_gdb(argv[0]).reach_begin(stub)
    gdb.record("bts")
    gdb.run_to("done")
    assert ("stepping" in gdb.run("monitor trace status")) == is_stepped
    assert gdb.finish_program() == 0


@pytest.mark.parametrize("adds_a_filter", [False, True])
def test_filters_that_the_kernel_does_not_count(spawn, program, tmp_path, adds_a_filter):
    filtered = program("filtered.c")
    job = [filtered, MEMFD_CREATE] * adds_a_filter + [program("flow.c", "-static"), "calls"]
    done = spawn(filtered, ACCT, TRACECTL, "record", "-o", tmp_path / "trace", *job, env={
        "LD_PRELOAD": program("uncounted_filters.c", "-shared", "-fPIC"),
        "ASAN_OPTIONS": "verify_asan_link_order=0"})
    assert done.wait() == 0 and ("seccomp" in done.stderr) == adds_a_filter


@pytest.fixture(params=["-fsanitize=address", "-fsanitize=leak",
                        "-fsanitize=address -static-libasan"])
def sanitized(program, request):
    return program("leaks.c", *request.param.split())


def check_leak_report(output, leaks):
    assert re.findall(r"Direct leak of (\d+) byte", output) == ["77"] * len(leaks)
    assert "fatal error" not in output


@pytest.mark.parametrize("leaks", [[], ["leak"]], ids=["clean", "leaks"])
def test_leak_sanitizer_under_gdb(spawn, start_stub, start_gdb, sanitized, leaks):
    gdb = start_gdb(sanitized)
    gdb.connect(start_stub(sanitized, *leaks, options=["--once"],
                           env={"LSAN_OPTIONS": "log_path=stdout"}))
    assert gdb.finish_program() == spawn(sanitized, *leaks).wait()
    assert leaks or gdb.stub.stdout == "finished\n"
    check_leak_report(gdb.stub.stdout, leaks)


@pytest.mark.parametrize("leaks", [[], ["leak"]], ids=["clean", "leaks"])
def test_leak_sanitizer_under_tracectl(spawn, tmp_path, sanitized, leaks):
    done = tracectl("record", "-o", tmp_path / "trace", "--", sanitized, *leaks,
                    status=spawn(sanitized, *leaks).wait())
    assert leaks or done.stdout == "finished\n"
    check_leak_report(done.stderr, leaks)
