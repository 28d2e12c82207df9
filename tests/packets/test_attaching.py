"""Taking hold of every thread of a running program."""

import contextlib
from pathlib import Path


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
