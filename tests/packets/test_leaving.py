"""However a client or the stub goes, an attached program runs on and a launched one ends."""

import resource
import signal
from pathlib import Path

import pytest

from harness import wait_for
from harness.process import Process, Stub
from harness.script import run_script
from harness.tracectl import tracectl


def meddle(remote, steady, runs):
    """Records each thread, and sets a breakpoint and a watchpoint. Leaves it at one, or running."""
    remote.handshake()
    for thread in remote.ask("qfThreadInfo")[1:].split(","):
        assert remote.ask(f"Hg{thread}") == remote.ask("Qbtrace:bts") == "OK"
    condition = ";X3,220027" if runs else ""  # never true
    assert remote.ask("QPassSignals:10") == "OK"
    assert remote.ask(f"Z0,{steady.values['tick']},1{condition}") == "OK"
    remote.send("vCont;c")
    if runs:
        steady.assert_running()
    else:
        assert remote.receive().startswith("T05")
        assert remote.ask(f"Z2,{steady.values['watched']},8") in ("OK", "")


def has_ended(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


@pytest.mark.parametrize("ending, runs", [
    ("SIGTERM", True), ("once", True), ("SIGTERM", False), ("once", False), ("SIGINT", False),
    ("SIGHUP", False), ("SIGUSR1", False), ("SIGSEGV", False)])
def test_an_attached_program_runs_on(start_stub, connect, steady, recorder, ending, runs):
    stub = start_stub(steady.pid, options=["--attach", "--once", f"--recorder={recorder}"],
                      preexec_fn=lambda: signal.signal(signal.SIGHUP, signal.SIG_DFL))
    remote = connect(stub)
    meddle(remote, steady, runs)
    if ending == "once":
        remote.reset()
    else:
        stub.popen.send_signal(signal.Signals[ending])
    assert stub.wait() >= 0
    steady.assert_as_it_was()
    steady.assert_right_result()


@pytest.mark.parametrize("runs", [False, True], ids=["stopped", "running"])
def test_a_crash_of_the_stub(connect, steady, recorder, runs, is_sanitized):
    """A search of memory needs more stack than the stub is left with."""
    stub = Stub(steady.pid, options=["--attach", f"--recorder={recorder}"])
    try:
        remote = connect(stub)
        meddle(remote, steady, runs)
        resource.prlimit(stub.pid, resource.RLIMIT_CORE, (0, 0))
        resource.prlimit(stub.pid, resource.RLIMIT_STACK, (4096, 4096))
        remote.send(f"qSearch:memory:{steady.values['tick']};10;a")
        assert stub.wait() == (1 if is_sanitized else -signal.SIGSEGV)
        assert "internal failure" in stub.stderr
    finally:
        Process.close(stub)
    steady.assert_as_it_was()
    steady.assert_right_result()


def test_the_end_of_a_pipe(steady):
    done = tracectl("send", f"--remote=| {Stub.PATH} --attach - {steady.pid}", "QPassSignals:10",
                    "Qbtrace:bts", f"Z0,{steady.values['tick']},1", "vCont;c")
    assert done.stdout.startswith("OK\nOK\nOK\nT05")
    steady.assert_as_it_was()


@pytest.mark.parametrize("ending", ["SIGTERM", "SIGKILL", "once"])
def test_a_launched_program_is_killed(start_stub, connect, program, ending):
    stub = start_stub(program("steady.c"), "works", options=["--once"])
    remote = connect(stub)
    remote.handshake()
    assert remote.ask("QPassSignals:10") == "OK"
    remote.send("vCont;c")
    stub.expect("ready")
    if ending == "once":
        remote.close()
    else:
        stub.popen.send_signal(signal.Signals[ending])
    stub.wait()
    wait_for(lambda: has_ended(stub.launched_pid), "the program to end")


def test_the_next_client_finds_the_recording_and_no_breakpoint(start_stub, connect, steady,
                                                               recorder):
    stub = start_stub(steady.pid, options=["--attach", f"--recorder={recorder}"])
    remote = connect(stub)
    meddle(remote, steady, runs=False)
    remote.reset()
    stub.expect("listening for another", "stderr")
    remote = connect(stub)
    remote.handshake()
    assert b"<block " in remote.read_object("btrace", "all")
    assert remote.ask("QPassSignals:10") == "OK"
    remote.send("vCont;c")
    steady.assert_running()


def test_a_program_that_was_running_keeps_running(start_stub, connect, steady, recorder):
    """It takes signals, which nobody is left to hear of."""
    stub = start_stub(steady.pid, options=["--attach", f"--recorder={recorder}"])
    remote = connect(stub)
    meddle(remote, steady, runs=True)
    remote.reset()
    stub.expect("listening for another", "stderr")
    steady.assert_running()
    run_script(stub, "handshake\nsend ?\nmatch T.*\nsend D\nexpect OK")
    steady.assert_as_it_was()


def test_an_idle_peer_is_probed(start_stub, connect):
    stub = start_stub("/bin/true")
    remote = connect(stub)
    remote.handshake()
    ends = f"0100007F:{stub.port:04X} 0100007F:{remote.socket.getsockname()[1]:04X} "

    def keepalive_ticks():
        row = next((row for row in stub.proc("net/tcp").splitlines() if ends in row), None)
        timer, ticks = row.split()[5].split(":") if row else ("", "")
        return timer == "02" and int(ticks, 16)
    assert wait_for(keepalive_ticks, "a keep-alive timer") <= 60 * 100
