"""LLDB as an ordinary client."""

import re
import signal

import pytest

from harness import wait_for
from harness.line import Line
from harness.process import Stub


def test_threads_libraries_and_expressions(debug_in_lldb, program):
    lldb = debug_in_lldb([program("threads.c"), "crowd", 3])
    lldb.run_to("all_arrived")
    assert len(re.findall(r"thread #\d+: .*name = 'threads'", lldb.run("thread list"))) == 4
    assert lldb.run("thread backtrace all").count("`adds_and_waits") == 3
    assert all(name in lldb.run("image list") for name in ("libc.so", "ld-linux", "vdso"))
    assert lldb.value("work(4)") == 18
    assert lldb.value('(long)labs(-7L) + (long)strlen("four")') == 11
    lldb.run("expression total = 1234")
    assert "exited with status = 0" in lldb.run("continue")
    assert lldb.stub.stdout == "crowd: 1234\n"


def test_breakpoint_is_hit_once_by_each_thread(debug_in_lldb, program):
    lldb = debug_in_lldb([program("threads.c"), "crowd", 100])
    lldb.run("breakpoint set --name work --auto-continue true")
    lldb.run_to("all_arrived")
    assert "hit count = 100" in lldb.run("breakpoint list")


def test_a_stop_needs_no_further_questions(debug_in_lldb, program, tmp_path):
    lldb = debug_in_lldb([program("threads.c"), "crowd", 5])
    lldb.break_at("all_arrived")
    lldb.run(f"log enable --file {tmp_path}/log gdb-remote packets", "continue",
             "log disable gdb-remote")
    _, since_resuming = (tmp_path / "log").read_text("latin-1").rsplit("$vCont;c", 1)
    assert "$T05" in since_resuming and "send packet: $q" not in since_resuming


def test_stack_sent_with_a_stop_follows_writes(debug_in_lldb, program):
    lldb = debug_in_lldb([program("flow.c"), "calls"])
    back = lldb.value("*(long *)$sp")
    lldb.run("memory write --size 8 $sp 0x1234")
    assert lldb.value("*(long *)$sp") == 0x1234
    lldb.run(f"memory write --size 8 $sp {back:#x}")
    lldb.run_to("done")


def test_thread_name_stays_text(debug_in_lldb, program):
    lldb = debug_in_lldb([program("threads.c"), "odd_name"])
    lldb.run_to("all_arrived")
    assert r"""name = '<a b="&\x01\xff'>'""" in lldb.run("thread list")


def test_watchpoint_and_steps(debug_in_lldb, program):
    lldb = debug_in_lldb([program("threads.c"), "short_lives"])
    lldb.run("watchpoint set variable total")
    for total in 1, 6:
        assert "stop reason = watchpoint 1" in lldb.run("continue")
        assert lldb.value("total") == total
    lldb.run("watchpoint delete")
    lldb.run_to("work")
    assert "stop reason = instruction step" in lldb.run("stepi")
    assert "stop reason = step over" in lldb.run("next")
    assert "stop reason = step out" in lldb.run("finish")


def test_library_loaded_later(debug_in_lldb, program):
    libraries = [program("plugin.c", "-shared", "-fPIC", f"-DANSWER={n}") for n in (1, 2)]
    lldb = debug_in_lldb([program("changing_code.c"), "reloaded_library", *libraries])
    lldb.run_to("answer")
    assert lldb.value("answer()") == 1


def test_signal_names(start_lldb, start_stub):
    names = ["USR1", "USR2", "BUS", "SYS", "URG", "IO", "PWR", "WINCH", "CHLD"]
    script = "".join(f"trap 'echo {name}' {signal.Signals['SIG' + name]:d}; "
                     f"kill -{signal.Signals['SIG' + name]:d} $$; " for name in names)
    stub, lldb = start_stub("/bin/sh", "-c", script + "kill -TERM $$"), start_lldb()
    lldb.connect(stub)
    lldb.run("process handle --stop true --notify true " + " ".join(f"SIG{n}" for n in names))
    for name in [*names, "TERM"]:
        assert f"stop reason = signal SIG{name}\n" in lldb.run("continue")
    assert "exited with status = 15" in lldb.run("continue")
    assert stub.stdout.split() == names


@pytest.mark.parametrize("case", ["forks", "vforks", "spawns"])
def test_children_run_free(debug_in_lldb, program, spawn, case):
    lldb = debug_in_lldb([program("processes.c"), case])
    lldb.break_at("child")
    lldb.run_to("done")
    assert "exited with status = 0" in lldb.run("continue")
    assert f"{case}: {0 if case == 'spawns' else 50 << 8}\n" in lldb.stub.stdout


def test_exec(debug_in_lldb, program):
    lldb = debug_in_lldb([program("processes.c"), "execs"])
    assert "stop reason = exec" in lldb.run("continue")
    lldb.run_to("child")


def test_memory_regions(debug_in_lldb, program):
    lldb = debug_in_lldb([program("flow.c"), "calls"])
    assert re.search(r"r-x .*/flow", lldb.run("memory region $pc"))
    assert "rw- [stack]" in lldb.run("memory region $sp")
    assert re.search(r"\[0x0+-0x\w+\) ---", lldb.run("memory region --all"))


def test_static_program_waits_at_its_entry(debug_in_lldb, program):
    debug_in_lldb([program("flow.c", "-static"), "calls"]).run_to("middle")


def test_program_is_found_without_a_target(start_lldb, start_stub, program):
    lldb = start_lldb()
    lldb.connect(start_stub(program("flow.c"), "calls"))
    lldb.run_to("middle")


@pytest.fixture
def with_no_process(start_lldb, start_stub, program):
    def connect(recorder, path=None):
        lldb = start_lldb()
        lldb.stub = start_stub(options=["--multi", f"--recorder={recorder}"])
        # In step with commands, LLDB would wait for a process to stop.
        lldb.run(f"target create {path or program('processes.c')}",
                 "script lldb.debugger.SetAsync(True)")
        lldb.connect(lldb.stub)
        lldb.run("script lldb.debugger.SetAsync(False)")
        return lldb
    return connect


def test_launch(with_no_process):
    lldb = with_no_process("auto")
    lldb.break_at("child")
    assert "stop reason = one-shot breakpoint" in lldb.run("process launch -- child")
    assert "exited with status = 0" in lldb.run("continue")
    assert lldb.stub.stdout == "child: 50\n"


def test_launch_settings(with_no_process, tmp_path):
    lldb = with_no_process("auto", "/bin/sh")
    lldb.run(f"process launch --working-dir {tmp_path} --environment 'A=b c' --disable-aslr false "
             """-- -c 'echo "$A $PWD"; cat /proc/self/personality'""")
    assert lldb.stub.stdout == f"b c {tmp_path}\n00000000\n"


@pytest.mark.parametrize("recorder", [None, "step", "translate"])
def test_call_from_a_blocked_system_call(with_no_process, spawn, program, recorder):
    lldb = with_no_process(recorder or "auto")
    running = spawn(program("processes.c"), "reads_lines")
    wait_for(lambda: "ready" in running.stdout and ") S " in running.proc("stat"), "a read")
    lldb.run(f"process attach --pid {running.pid}")
    assert "`reads_lines" in lldb.run("bt")
    if recorder:
        lldb.run("thread trace start")
    assert lldb.value("child()") == 50
    lldb.run("detach")
    running.send("4\n")
    running.expect("sum 4")


def test_serial_line(start_lldb, spawn, closing, program):
    line, path = closing(Line(lambda data, is_request: data)), program("flow.c")
    spawn(Stub.PATH, "--once", line.stub_end, path, "calls").expect(line.stub_end, "stderr")
    lldb = start_lldb()
    lldb.run(f"target create {path}",
             f"process connect --plugin gdb-remote serial://{line.client_end}?baud=115200")
    lldb.run_to("middle")
    assert "exited with status = 0" in lldb.run("continue")


def test_interrupt(debug_in_lldb, program):
    lldb = debug_in_lldb([program("processes.c"), "reads_lines"])
    lldb.run("script lldb.debugger.SetAsync(True)", "continue")
    lldb.stub.expect("ready")
    lldb.run("process interrupt", "script lldb.debugger.SetAsync(False)")
    assert "`reads_lines" in lldb.run("bt")
    lldb.stub.send("4\n")
    lldb.stub.popen.stdin.close()
    assert "exited with status = 0" in lldb.run("continue")
    assert "reads_lines: 4" in lldb.stub.stdout
