"""What the stub asks of the kernel, from end to end."""

import base64
import re
import subprocess

import pytest

from harness import wait_for
from harness.board import Server
from harness.pmu import verdicts
from harness.tracectl import tracectl

CONTAINER = ["./kernels", "contained"]


def assert_translated(gdb):
    status = gdb.run("monitor trace status")
    assert "recorder translate" in status and "stepping" not in status


def test_check(board):
    report = board.shell("./tracestub --check")
    assert "GenuineIntel" in report
    assert [(each["gives"], each["step"]) for each in verdicts(report).values()] == [
        ("translate", "yes")] * 2


@pytest.mark.parametrize("recorder, trace_format, wrapper", [
    ("translate", "pt", []), ("step", "bts", []), ("translate", "bts", CONTAINER)],
    ids=["translate", "step", "container"])
def test_history(debug, oracle, program, assert_native_result, recorder, trace_format, wrapper):
    gdb = debug(["flow", "calls"], recorder, wrapper)
    gdb.record(trace_format)
    gdb.run_to("done")
    gdb.assert_history(oracle([program("flow.c"), "calls"]))
    if recorder == "translate":
        assert_translated(gdb)
    assert_native_result(gdb, [program("flow.c"), "calls"])


@pytest.mark.parametrize("recorder", ["translate", "step"])
@pytest.mark.parametrize("case", ["restartable_sequence", "per_cpu_counter"])
def test_rseq(debug, program, assert_native_result, recorder, case):
    gdb = debug(["awkward", case], recorder)
    gdb.record("bts")
    gdb.run_to("done")
    assert gdb.history()[0] == gdb.address("begin")
    assert_native_result(gdb, [program("awkward.c"), case])


@pytest.mark.parametrize("is_recorded", [False, True], ids=["plain", "recorded"])
def test_breakpoints_after_the_main_thread_has_exited(debug, is_recorded):
    gdb = debug(["kernels", "leader_exits"])
    if is_recorded:
        gdb.record("bts")
    gdb.run_to("alone")
    gdb.run("break add")
    for term in 1, 2:
        gdb.run("continue")
        assert gdb.value("term") == term
    assert gdb.finish_program() == 0 and gdb.stub.stdout == "sum: 15\n"


def test_attach_record_and_detach(board, closing, start_gdb):
    pid = board.shell("rm -f /tmp/in; mkfifo /tmp/in; ./steady works </tmp/in >/tmp/steady &"
                      " exec 7>/tmp/in; echo $!").strip()
    wait_for(lambda: "ready" in board.shell("cat /tmp/steady"), "the program to start")
    server = closing(Server(board, "./tracestub", ["--once", "--attach"], [pid]))
    gdb = start_gdb(board.folder / "steady")
    gdb.run("set remotetimeout 60", "set sysroot /nonexistent")
    gdb.connect(server)
    gdb.run("handle all nostop noprint pass", "record btrace bts", "break tick", "continue",
            "continue")
    assert gdb.history()
    assert_translated(gdb)
    gdb.run("detach")
    server.wait()
    assert board.shell(f"exec 7>&-; wait {pid}; tail -n 1 /tmp/steady") == "works: 5\n"


def test_files_in_another_mount_namespace(board, closing, connect):
    script = ("mount -t tmpfs none /tmp; echo inside >/tmp/file; ln -s /tmp/file /tmp/link;"
              "touch /board/mounted; exec sleep 1000")
    pid = int(board.shell(f"echo outside >/tmp/file; unshare -m sh -c '{script}' & echo $!"))
    wait_for(lambda: "mounted" in board.shell("ls /board"), "the namespace")
    remote = connect(closing(Server(board, "./tracestub", ["--multi"], [])))
    remote.handshake()
    for viewpoint, path, text in (pid, b"/tmp/link", "inside"), (0, b"/tmp/file", "outside"):
        assert remote.ask(f"vFile:setfs:{viewpoint:x}") == "F0"
        fd = re.fullmatch(r"F(\w+)", remote.ask(f"vFile:open:{path.hex()},0,0"))[1]
        assert remote.ask(f"vFile:pread:{fd},100,0").endswith(f";{text}\n")
    board.shell(f"kill {pid}")


@pytest.mark.parametrize("wrapper", [[], CONTAINER], ids=["plain", "container"])
def test_tracectl_records_threads(board, wrapper):
    output = board.shell(f"rm -rf /tmp/t; {' '.join(wrapper)} ./tracectl record -o /tmp/t"
                         " --probe work ./threads crowd 3 2>&1; echo status $?")
    assert "crowd: " in output and "stepp" not in output and output.endswith("status 0\n")
    assert len(board.shell("./tracectl log --probes /tmp/t").splitlines()) == 3
    assert "all_arrived" in board.shell("./tracectl log --calls /tmp/t | grep all_arrived")


@pytest.mark.parametrize("name, question", [("kept", "--writes=total"),
                                            ("portable", "--probe=push value")])
def test_a_history_from_this_machine_replays_there(board, name, question):
    here = tracectl("log", question, board.folder / f"{name}.trace").stdout
    assert board.shell(f"./tracectl log '{question}' {name}.trace 2>&1 | cat") == here != ""


def test_a_history_from_there_replays_here(board, tmp_path):
    output = board.shell("rm -rf /tmp/t; ./tracectl record --time-travel -o /tmp/t ./replayed "
                         "crashes 2>&1; ./tracectl log --probe 'push value' /tmp/t | cat")
    assert "pthread_join" in output and "warning" not in output
    archive = board.shell("tar -c -C /tmp t | gzip | uuencode -m - | sed '1d; $d'")
    subprocess.run(["tar", "-xz", "-C", tmp_path], input=base64.b64decode(archive), check=True)
    here = tracectl("log", "--probe", "push value", tmp_path / "t").stdout
    assert len(here.splitlines()) == 3 and output.endswith(here)


def test_a_missing_instruction_is_named(board):
    if "avx512vl" not in open("/proc/cpuinfo").read().split():
        pytest.skip("this CPU has nothing that the C library uses and the emulated one lacks")
    complaint = board.shell("./tracectl log native.trace 2>&1")
    assert re.search(r"lacks the instruction \w+ .*--cpu", complaint)
