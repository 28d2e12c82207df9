"""Going back in time with real GDB. TRACESTUB_SEEDS=100-200 tries other generated programs."""

import os
import random
import re
import signal
from pathlib import Path

import pytest

from harness.cache import made_once
from harness.gdb import GdbError
from harness.generator import generate
from harness.remote import frame

FIRST_SEED, LAST_SEED = map(int, os.environ.get("TRACESTUB_SEEDS", "2-3").split("-"))


@pytest.fixture
def cases(program):
    return program("travel.c", "-lm")


@pytest.fixture
def travel(start_stub, start_gdb, cases):
    """travel(case, *arguments): a Gdb at begin(), with the history recorded from the launch."""
    def start(*arguments, options=("--time-travel",), prefix=()):
        stub = start_stub(cases, *arguments, options=["--once", *options], prefix=prefix)
        return start_gdb(cases).reach_begin(stub)
    return start


def status(gdb):
    return gdb.run("monitor time-travel status")


def when(gdb):
    return int(gdb.run("monitor when"))


def go_to(gdb, moment):
    gdb.run(f"monitor goto {moment}", "maintenance flush register-cache",
            "maintenance flush dcache")


def notes_until(gdb, command, function):
    """The thread and value of each call of note(), while `command` is repeated."""
    notes = []
    gdb.run("delete", "break *note", f"break *{function}", command)
    while gdb.pc == gdb.address("note"):
        notes.append((gdb.call("thread_id"), gdb.value("$rdi")))
        gdb.run(command)
    assert gdb.pc == gdb.address(function)
    return notes


def assert_replays(gdb):
    notes = notes_until(gdb, "continue", "done")
    assert notes
    assert notes_until(gdb, "reverse-continue", "begin") == notes[::-1]
    assert notes_until(gdb, "continue", "done") == notes
    assert "Failed replays: 0" in status(gdb)


def exit_status(gdb):
    gdb.run("delete")
    assert "Its past is still here" in gdb.run("continue")
    return gdb.finish_program()


@pytest.mark.parametrize("case, result", [
    ("system_calls", 0), ("clocks", 0), ("instructions", 0), ("processors", 0), ("signals", 8),
    ("data_race", 0), ("spin_locks", 6), ("races_with_kernel", 1), ("compiles", 0),
    ("checks_alignment", 0), ("loads_library", 0), ("saves_cleared_registers", 0),
    ("changing_file", 0), ("shared_memory", 1), ("children", 23),
    ("leader_exits", 0), ("unknown_call", 1), ("unforked_memory", 0), ("reserves_much", 0)])
def test_the_past_has_the_values_that_were_seen(travel, tmp_path, case, result):
    gdb = travel(case, tmp_path / "file")
    assert_replays(gdb)
    assert exit_status(gdb) == 0
    assert gdb.stub.stdout == f"{case}: {result}\n"


@pytest.mark.parametrize("case", ["signals", "data_race", "spin_locks", "races_with_kernel"])
def test_a_run_with_no_stops_replays(travel, case):
    gdb = travel(case)
    gdb.run_to("done")
    assert len(notes_until(gdb, "reverse-continue", "begin")) >= 3
    assert "Failed replays: 0" in status(gdb)


def test_shuffled_turns_bring_out_a_race(travel):
    gdb = travel("brief_race", options=["--time-travel=shuffle"])
    assert_replays(gdb)
    assert exit_status(gdb) == 0
    assert gdb.stub.stdout == "brief_race: 1\n"


def test_watchpoints_and_conditions_in_both_directions(travel):
    gdb = travel("counts")
    gdb.run_to("done")
    gdb.run("watch counter", "reverse-continue")
    assert gdb.value("counter") == 900
    gdb.run("delete", "break note if value == 4", "reverse-continue")
    assert (gdb.value("counter"), gdb.value("own")) == (400, 400)
    gdb.run("delete", "watch counter if counter == 700", "continue")
    assert gdb.value("counter") == 700
    gdb.run("delete", "reverse-finish")
    assert "run_case" in gdb.run("frame")


def test_a_watchpoint_leads_to_the_thread_that_wrote(travel):
    gdb = travel("spin_locks")
    gdb.run_to("done")
    gdb.run("watch flag")
    for before in 5, 4, 3:
        gdb.run("reverse-continue")
        assert (gdb.value("flag"), gdb.value("(long)number")) == (before, before % 3)
    gdb.run("delete")
    thread, pc = gdb.call("thread_id"), gdb.pc
    gdb.run("reverse-stepi 20", "stepi 20")
    assert (gdb.call("thread_id"), gdb.pc) == (thread, pc)


def test_any_thread_can_step_back(travel):
    gdb = travel("spin_locks")
    gdb.run("break note", "continue", "continue 3", "delete")
    for number in 2, 4, 3, 2:
        gdb.run("info threads", f"thread {number}")
        thread, moment = gdb.call("thread_id"), when(gdb)
        gdb.run("reverse-stepi")
        assert gdb.call("thread_id") == thread and when(gdb) < moment


def test_ctrl_c_ends_a_search(start_stub, connect, cases):
    remote = connect(start_stub(cases, "counts", options=["--time-travel"]))
    remote.handshake()
    reply = remote.ask("vCont;c")
    while reply.startswith("O"):
        reply = remote.receive()
    assert "replaylog:end" in reply and remote.ask("Z0,1000,1") == "OK"
    remote.socket.sendall(frame(b"bc") + b"\3")
    assert remote.receive().startswith("T02")
    assert "replaylog:begin" in remote.ask("bc")


def test_a_library_that_is_rewritten_later(travel, program, tmp_path):
    library = tmp_path / "plugin.so"
    library.write_bytes(program("plugin.c", "-shared", "-fPIC").read_bytes())
    gdb = travel("keeps_library", library)
    notes = notes_until(gdb, "continue", "done")
    library.write_bytes(b"")
    assert notes_until(gdb, "reverse-continue", "begin") == notes[::-1]


def test_a_watchpoint_sees_what_an_unknown_call_wrote(travel):
    gdb = travel("unknown_call")
    gdb.run_to("done")
    assert re.search(r" 1 forced", status(gdb))
    gdb.run("watch counter", "reverse-continue")
    assert "syscall" in gdb.run("x/i $pc")


@pytest.mark.parametrize("case, name", [
    ("crashes", "SIGSEGV"), ("returns_to_nowhere", "SIGSEGV"), ("aborts", "SIGABRT")])
def test_leaving_a_crash_and_coming_back(travel, case, name):
    gdb = travel(case)
    assert name in gdb.run(f"handle {name} stop", "continue", "info program")
    pc = gdb.pc
    assert name not in gdb.run("tbreak *begin", "reverse-continue", "info program")
    assert gdb.pc == gdb.address("begin")
    assert name in gdb.run("continue", "info program")
    assert gdb.pc == pc
    assert name not in gdb.run("reverse-stepi", "stepi", "info program")
    assert name in gdb.run("continue", "info program")
    assert exit_status(gdb) == -getattr(signal, name)


def test_the_past_outlives_the_program(travel):
    gdb = travel("counts")
    assert "exited with status 0" in gdb.run("continue")
    assert not Path(f"/proc/{gdb.stub.launched_pid}").exists()
    gdb.run("break note", "reverse-continue")
    assert gdb.value("value") == 10
    gdb.run("delete", "continue")
    assert gdb.finish_program() == 0


def test_a_call_in_the_past_runs_on_a_copy(travel):
    gdb = travel("counts")
    gdb.run_to("done")
    gdb.run("break note", "reverse-continue", "delete")
    assert gdb.value("twice(21)") == 42
    gdb.run("set var own = 5", "stepi")
    assert (gdb.value("counter"), gdb.value("own")) == (1000, 1000)
    gdb.run("continue")
    assert exit_status(gdb) == 0
    assert gdb.stub.stdout == "counts: 1\n"


def test_changes_by_the_debugger_are_part_of_the_history(travel):
    gdb = travel("counts")
    gdb.run("break *note", "continue", "set var $rdi = 77", "set var flag = 5", "stepi")
    assert gdb.value("twice(1)") == 2
    gdb.run("continue", "delete", "watch counter if counter == 0", "reverse-continue", "delete")
    assert gdb.value("flag") == 0
    gdb.run("break *note", "continue")
    assert (gdb.value("$rdi"), gdb.value("flag")) == (77, 5)
    assert "Failed replays: 0" in status(gdb)


def test_a_replay_leaves_files_alone(travel, tmp_path):
    gdb = travel("appends", tmp_path / "file")
    gdb.run_to("done")
    gdb.run("reverse-continue", "continue")
    assert (tmp_path / "file").read_text() == "bz"


def test_a_file_mapping_that_becomes_writable(travel, tmp_path):
    file = tmp_path / "file"
    file.write_bytes(bytes(3 << 20))
    os.utime(file, (0, 0))
    gdb = travel("unprotects", file)
    gdb.run_to("done")
    gdb.run("reverse-continue", "continue")
    assert file.read_bytes()[0] == 1
    assert "Failed replays: 0" in status(gdb)


def test_a_divergence_is_reported_and_its_values_are_not_shown(travel):
    gdb = travel("waits_for_flag")
    gdb.run("break *note")
    address = gdb.address("flag")
    gdb.start("continue")
    gdb.stub.expect("spinning")
    with open(f"/proc/{gdb.stub.launched_pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(b"\1")
    gdb.result()
    gdb.run("delete", "watch flag", "reverse-continue")
    gdb.stub.expect("a replay diverged", "stderr")
    assert gdb.value("flag") == 1
    assert "Failed replays: 1" in status(gdb)
    gdb.run("delete")
    while gdb.call("is_alive"):
        gdb.run("continue")
    assert gdb.stub.stdout.endswith("waits_for_flag: 0\n")


@pytest.mark.parametrize("limited_by", ["option", "container"])
def test_the_history_keeps_within_its_size(travel, memory_limit, limited_by):
    if limited_by == "option":
        gdb = travel("reads_much", options=["--time-travel", "--history-size=4M"])
    else:
        gdb = travel("reads_much", prefix=memory_limit(16 << 20))
    gdb.run_to("done")
    first, size = map(int, re.search(r"moments (\d+) to \d+, in (\d+)", status(gdb)).groups())
    assert first > 0 and size <= 5 << 10
    assert "oldest part is dropped" in gdb.stub.stderr
    gdb.run("reverse-continue")
    assert when(gdb) == first


def test_exec_starts_the_history_afresh(travel):
    gdb = travel("execs")
    gdb.run("break note", "continue", "delete")
    assert "has called exec" in status(gdb)
    gdb.run("reverse-continue")
    assert gdb.value("*(long *)$sp") == len(["travel", "counts"])


def test_it_can_be_turned_on_and_off_at_any_stop(travel):
    gdb = travel("spin_locks", options=[])
    assert "is off" in status(gdb)
    gdb.run("break *note", "continue")
    pc = gdb.pc
    assert "is off" in gdb.run("reverse-continue") and gdb.pc == pc
    gdb.run("monitor time-travel on", "continue 3", "delete", "reverse-continue")
    assert when(gdb) == 0
    with pytest.raises(GdbError):
        gdb.run("monitor time-travel off")
    gdb.run("continue", "monitor time-travel off")
    assert "tracestub" not in Path(f"/proc/{gdb.stub.launched_pid}/maps").read_text()
    assert gdb.finish_program() == 0


def test_branch_tracing_works_beside_it(travel):
    gdb = travel("counts")
    gdb.record("bts")
    gdb.run_to("done")
    assert gdb.history().count(gdb.address("note")) == 10
    gdb.run("record stop", "break note", "reverse-continue")
    assert gdb.value("counter") == 1000


def children_of(pid):
    return [word for task in Path(f"/proc/{pid}/task").iterdir()
            for word in (task / "children").read_text().split()]


@pytest.mark.parametrize("parting", ["detach", "detach in the past", "kill the stub"])
def test_an_attached_program_runs_on(spawn, start_stub, start_gdb, cases, parting):
    worker = spawn(cases, "looks_for_traces")
    worker.expect("working")
    gdb = start_gdb(cases)
    gdb.connect(start_stub(worker.pid, options=["--time-travel", "--attach"]))
    gdb.run("break note", "continue", "continue 40")
    value = gdb.value("value")
    if parting != "detach":
        gdb.run("reverse-continue")
        assert gdb.value("value") == value - 1000000
    if parting == "kill the stub":
        gdb.stub.popen.kill()
    else:
        gdb.run("detach")
        assert "tracestub" not in worker.proc("maps")
        assert children_of(worker.pid) == []
    worker.send("stop\n")
    assert worker.wait() == 0
    assert worker.stdout.endswith("looks_for_traces: 0\n")


def test_non_stop_mode_and_32_bit_programs_are_refused(start_stub, connect, cases, program):
    remote = connect(start_stub(cases, "counts", options=["--time-travel"]))
    assert b"non-stop" in bytes(remote.ask("QNonStop:1"), "latin-1")
    stub = start_stub(program("freestanding.c", "-m32", "-nostdlib", "-static", "-Wl,-e,start"),
                      options=["--time-travel"])
    assert stub.wait() == 1
    assert "32-bit" in stub.stderr


@pytest.mark.parametrize("seed", range(FIRST_SEED, LAST_SEED + 1))
def test_random_moments_are_as_they_were(start_stub, start_gdb, program, run_folder, seed):
    """Timers stop a generated program anywhere, and a few steps follow each stop."""
    source = made_once(run_folder, "code.s", seed, lambda path: path.write_text(generate(seed)))
    path = program("storm.c", source, "-static-pie" if seed % 2 else "-static")
    stub = start_stub(path, "storm", 241, 240, 300000, options=["--time-travel"])
    gdb, dice, noted = start_gdb(path).reach_begin(stub), random.Random(seed), {}
    gdb.run("handle SIGUSR2 stop pass", "break *done", "continue")
    while gdb.pc != gdb.address("done"):
        noted[when(gdb)] = gdb.call("whole_state")
        gdb.run(f"stepi {dice.randint(1, 12)}")
        noted[when(gdb)] = gdb.call("whole_state")
        gdb.run("continue")
    assert len(noted) > 20
    for moment in dice.sample(sorted(noted), len(noted)):
        go_to(gdb, moment)
        assert gdb.call("whole_state") == noted[moment]
    start = sorted(noted)[len(noted) // 2]
    go_to(gdb, start + 300)
    gdb.run("reverse-stepi 300")
    assert when(gdb) == start and gdb.call("whole_state") == noted[start]
    assert "Failed replays: 0" in status(gdb)
