"""Who gets in, seen from outside. Every peer here is one of the test's own, on loopback."""

import contextlib
import os
import socket
import sys

import pytest

from harness import TIMEOUT
from harness.process import Stub
from harness.remote import frame
from harness.script import run_script
from harness.tracectl import tracectl

NOBODY = 65534
IN_STEP = "handshake\nsend ?\nmatch T05.*"


def dial(stub):
    return socket.create_connection(("127.0.0.1", stub.port), TIMEOUT)


def assert_turned_away(stub, peer, reason):
    with peer, contextlib.suppress(ConnectionResetError):
        assert peer.recv(1) == b""
    stub.expect(f"refused a connection.*{reason}", "stderr")


def listening_addresses(stub):
    sockets = {os.readlink(f"/proc/{stub.pid}/fd/{fd}") for fd in stub.descriptors()}
    rows = [row.split() for name in ("tcp", "tcp6") if os.path.exists(f"/proc/net/{name}")
            for row in stub.proc(f"net/{name}").splitlines()]
    return {row[1].split(":")[0] for row in rows if f"socket:[{row[9]}]" in sockets}


@pytest.mark.parametrize("host, allowed", [("", {"0100007F", "0" * 24 + "01000000"}),
                                           ("127.0.0.2", {"0200007F"})])
def test_where_it_listens(spawn, host, allowed):
    stub = spawn(Stub.PATH, "--multi", f"{host}:0")
    stub.expect("Listening on port", "stderr")
    assert set() < listening_addresses(stub) <= allowed
    if not host:
        stub.expect(r"0\.0\.0\.0:\d+", "stderr")


def test_a_packet_inside_http_is_not_obeyed(start_stub):
    stub = start_stub("/bin/true", options=["--once"])
    peer = dial(stub)
    peer.sendall(b"POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 5\r\n\r\n" + frame(b"k"))
    assert_turned_away(stub, peer, "HTTP")
    run_script(stub, IN_STEP)


def test_silent_peers_do_not_use_up_once(start_stub, closing):
    stub = start_stub("/bin/true", options=["--once"])
    dial(stub).close()
    silent = [closing(dial(stub)) for _ in range(20)]
    assert_turned_away(stub, silent[0], "")
    run_script(stub, IN_STEP)


def test_a_second_client_does_not_disturb_the_first(start_stub, connect):
    stub = start_stub("/bin/true", options=["--once"])
    first = connect(stub)
    first.handshake()
    second = dial(stub)
    second.sendall(frame(b"k"))
    assert_turned_away(stub, second, "another client")
    assert first.ask("?").startswith("T05")


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
@pytest.mark.parametrize("options, environment, is_admitted", [
    ([], {}, False), (["--allow=127.0.0.0/8"], {}, False),
    ([f"--allow-user={NOBODY}"], {}, True), ([], {"SUDO_UID": str(NOBODY)}, True)])
def test_another_user(spawn, start_stub, options, environment, is_admitted):
    stub = start_stub("/bin/true", options=options, env=environment)
    peer = spawn(sys.executable, "-c", f"""if True:
        import os, socket
        os.setuid({NOBODY})
        peer = socket.socket()
        peer.connect(("127.0.0.1", {stub.port}))
        peer.sendall({frame(b"?")!r})
        print(peer.recv(1))""")
    peer.wait()
    assert ("+" in peer.stdout) == is_admitted
    if not is_admitted:
        stub.expect("refused a connection.*--allow-user", "stderr")
        run_script(stub, IN_STEP)


def test_a_unix_socket_is_private(spawn, tmp_path):
    stub = spawn(Stub.PATH, "--once", "unix:socket", "/bin/true", env={}, cwd=tmp_path, umask=0)
    stub.expect("Listening", "stderr")
    assert (tmp_path / "socket").stat().st_mode & 0o777 == 0o600
    assert tracectl("send", f"--remote=unix:{tmp_path}/socket", "?").stdout.startswith("T05")
