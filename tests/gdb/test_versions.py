"""Everyday sessions with the system's GDB, and with GDB 18.1 or another."""

import pytest

from harness import OTHER_GDB

CLONE, EXECVE, CLONE3 = 56, 59, 435  # a GDB without expat knows no names for them


@pytest.fixture(params=["system", "other"])
def executable(request):
    name = "gdb" if request.param == "system" else OTHER_GDB
    if not name:
        pytest.skip("no second GDB: run ./bootstrap bench, or set TRACESTUB_OTHER_GDB")
    return name


@pytest.fixture
def extended(start_stub, start_gdb, executable):
    """extended(path): a GDB that can `run` that program."""
    def start(path):
        gdb = start_gdb(path, executable=executable)
        gdb.connect(start_stub(options=["--multi", "--once"]), "extended-remote")
        gdb.run(f"set remote exec-file {path}")
        return gdb
    return start


def test_session(start_stub, start_gdb, program, executable):
    path = program("flow.c")
    gdb = start_gdb(path, executable=executable)
    gdb.connect(start_stub(path, "calls"))
    gdb.run("break *middle if $rdi == 5", "continue", "delete")
    assert gdb.value("$rdi") == 5
    assert "libc.so" in gdb.run("info sharedlibrary") and "main" in gdb.run("backtrace")
    assert gdb.value("leaf(7)") == 22
    gdb.run("set $gs_base = 0x5000", "set $xmm3.v2_int64[1] = 77", "stepi",
            "maintenance flush register-cache")
    assert (gdb.value("$gs_base"), gdb.value("$xmm3.v2_int64[1]")) == (0x5000, 77)
    assert gdb.value("*(long *)$fs_base") == gdb.value("$fs_base")
    before = gdb.value("total")
    gdb.run("watch total", "continue")
    assert gdb.value("total") != before
    assert gdb.finish_program() == 0


def test_threads(extended, program):
    gdb = extended(program("threads.c"))
    gdb.run("break all_arrived", "run crowd 5")
    assert len(gdb.call("thread_numbers")) == 6
    assert gdb.run("thread apply all backtrace").count("adds_and_waits") == 5
    assert gdb.finish_program() == 0


def test_stepping_over_a_clone(extended, program):
    gdb = extended(program("threads.c"))
    gdb.run(f"catch syscall {CLONE} {CLONE3}", "run crowd 3", "delete",
            "break *$pc - 2", "ignore $bpnum 9", "break all_arrived", "continue")
    assert len(gdb.call("thread_numbers")) == 4
    assert gdb.finish_program() == 0


def test_following_a_fork(extended, program):
    gdb = extended(program("processes.c"))
    gdb.run("set follow-fork-mode child", "break child", "run forks")
    assert gdb.finish_program() == 50


def test_catching_the_end_of_an_exec(extended, program):
    gdb = extended(program("processes.c"))
    gdb.run("break begin", "run execs", "delete", f"catch syscall {EXECVE}", "continue")
    gdb.run("continue")
    assert (gdb.value("$orig_rax"), gdb.value("$rax")) == (EXECVE, 0)
    assert gdb.finish_program() == 0


def test_arguments(extended):
    gdb = extended("/usr/bin/printf")
    gdb.run("""run '[%s]' "a b" 'c"d' '$HOME' '' e\\ f '*'""")
    assert gdb.stub.stdout == """[a b][c"d][$HOME][][e f][*]"""
