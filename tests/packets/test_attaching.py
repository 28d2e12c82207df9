"""Taking hold of every thread of a running program."""

import contextlib
from pathlib import Path

from harness import wait_for


def test_many_threads_stop_together(spawn, program, start_stub, connect):
    target = spawn(program("multitude.c"), "threads", 300)
    target.expect("room at")
    remote = connect(start_stub(target.pid, options=["--attach"]))
    remote.handshake()
    remote.send("vCont;c")
    remote.socket.sendall(b"\3")
    assert remote.receive().startswith("T02")
    assert remote.read_object("threads").count(b"<thread ") == 300
    assert remote.ask("D") == "OK"
    target.send("x")
    assert target.wait() == 0


def tracers_of_live_threads(pid):
    for path in Path(f"/proc/{pid}/task").glob("*/status"):
        with contextlib.suppress(OSError):
            fields = dict(line.split(":", 1) for line in path.read_text().splitlines())
            if fields["State"].split()[0] not in "ZX":
                yield int(fields["TracerPid"])


def test_no_short_lived_thread_is_missed(spawn, program, start_stub, connect):
    target = spawn(program("multitude.c"), "relays")
    target.expect("ready")
    stub = start_stub(options=["--multi"])
    remote = connect(stub)
    remote.handshake()
    assert remote.ask("!") == "OK"
    for _ in range(20):
        assert remote.ask(f"vAttach;{target.pid:x}").startswith("T")
        assert set(tracers_of_live_threads(target.pid)) == {stub.pid}
        assert remote.ask("D") == "OK"


def test_gdb_13_finds_one_thread_stopped(spawn, program, start_stub, connect):
    target = spawn(program("multitude.c"), "threads", 3)
    target.expect("room at")
    remote = connect(start_stub(target.pid, options=["--attach"]))
    remote.ask("qSupported:multiprocess+;memory-tagging+")
    assert remote.ask("QNonStop:1") == "OK"
    assert remote.ask("?").startswith("T") and remote.ask("vStopped") == "OK"
    stats = list(Path(f"/proc/{target.pid}/task").glob("*/stat"))
    wait_for(lambda: sorted(path.read_text().split()[2] for path in stats) == ["S", "S", "t"],
             "the other threads to run on")
