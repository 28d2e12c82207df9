"""Attach, record and detach over and over, with the client cut off at random. See `make soak`."""

import contextlib
import os
import random
import re
import signal
import time

import pytest

from harness import wait_for
from harness.process import Stub
from harness.remote import Remote, frame
from harness.steady import Steady

CYCLES = int(os.environ.get("SOAK_CYCLES", 12))
SEED = int(os.environ.get("SOAK_SEED", 1))
FEWEST_TO_SETTLE = 400
FLAT_KILOBYTES = 64


@pytest.fixture
def steady(spawn, program):
    return Steady(spawn(program("steady.c"), "works", "signals"))


def cycle(chance, pid, tick, watched):
    """Yields each packet, and is sent its reply."""
    trace_format = chance.choice(["bts", "pt"]) if os.uname().machine == "x86_64" else "bts"
    assert (yield f"vAttach;{pid}").startswith("T")
    assert (yield "QPassSignals:10") == "OK"
    for thread in (yield "qfThreadInfo")[1:].split(","):
        assert (yield f"Hg{thread}") == "OK"
        assert (yield f"Qbtrace:{trace_format}") == "OK"
    point = chance.choice([f"0,{tick},1", f"0,{tick},1", f"2,{watched},8"])
    if (yield f"Z{point}") == "":
        assert (yield f"Z0,{tick},1") == "OK"
    stop = ""
    for _ in range(chance.randint(1, 6)):
        # A signal that came before QPassSignals is reported, and is then the client's to pass on.
        signalled = re.match(r"T10.*thread:([^;]+)", stop)
        stop = yield f"vCont;C10:{signalled[1]};c" if signalled else "vCont;c"
        assert stop.startswith("T")
        assert "<btrace" in (yield "qXfer:btrace:read:all:0,fff")
    assert (yield f"D;{pid}") == "OK"


def run_until_cut(remote, packets, chance):
    """Returns whether the client was cut off: within a packet, or just after one."""
    reply = None
    for _ in range(chance.randrange(30)):
        try:
            reply = remote.ask(packets.send(reply))
        except StopIteration:
            return False
    with contextlib.suppress(StopIteration):
        last = frame(packets.send(reply).encode())
        remote.socket.sendall(last[:chance.choice([None, chance.randrange(len(last))])])
        return True
    return False


def test_soak(limited_stub, steady, recorder, is_sanitized):
    stub, chance = limited_stub(options=[f"--recorder={recorder}"]), random.Random(SEED)
    clients, cuts, samples = 0, 0, []

    @contextlib.contextmanager
    def client():
        nonlocal clients
        with contextlib.closing(Remote(stub.port)) as remote:
            remote.handshake()
            assert remote.ask("!") == "OK"
            yield remote
            if chance.random() < 0.5:
                remote.reset()
        clients += 1
        wait_for(lambda: stub.stderr.count("listening for another") == clients, "the hang-up")

    for _ in range(CYCLES):
        with client() as remote:
            cuts += run_until_cut(remote, cycle(chance, **steady.values), chance)
        if steady.process.status("TracerPid") != "0":
            with client() as remote:
                assert remote.ask(f"D;{steady.pid:x}") == "OK"
        steady.assert_as_it_was()
        samples.append((int(stub.status("VmRSS")), len(stub.descriptors())))
    steady.assert_right_result()
    memory = [samples[(CYCLES - 1) * quarter // 4][0] for quarter in range(5)]
    counts = {descriptors for _, descriptors in samples}
    print(f"{recorder}: {CYCLES} cycles, {cuts} cut off; kB by quarter {memory}; fds {counts}")
    assert cuts and len(counts) == 1
    # The heap steps up when more threads than before happen to live at once. A leak never pauses.
    if CYCLES >= FEWEST_TO_SETTLE and not is_sanitized:
        assert min(after - before for before, after in zip(memory, memory[1:])) < FLAT_KILOBYTES


def test_termination_at_any_moment(steady, recorder):
    chance = random.Random(SEED)
    for _ in range(CYCLES // 4):
        with contextlib.closing(Stub(options=["--multi", f"--recorder={recorder}"])) as stub, \
                contextlib.closing(Remote(stub.port)) as remote:
            remote.handshake()
            assert remote.ask("!") == "OK"
            run_until_cut(remote, cycle(chance, **steady.values), chance)
            time.sleep(chance.random() / 500)
            stub.popen.terminate()
            assert stub.wait() == 128 + signal.SIGTERM
        steady.assert_as_it_was()
    steady.assert_right_result()


def test_allocations_that_fail(start_stub, connect, program, steady, recorder, tmp_path,
                               is_sanitized):
    if is_sanitized:
        pytest.skip("AddressSanitizer has its own malloc")
    flag = tmp_path / "scarce"
    stub = start_stub(options=["--multi", f"--recorder={recorder}"], env={
        "LD_PRELOAD": program("scarce_memory.c", "-shared", "-fPIC"), "SCARCE_MEMORY": flag})
    remote = connect(stub)
    remote.handshake()
    assert remote.ask("!") == remote.ask("QPassSignals:10") == "OK"
    replies = []
    for _ in range(CYCLES):
        flag.touch()
        replies += map(remote.ask, [f"vAttach;{steady.pid:x}", "qfThreadInfo"])
        for thread in replies[-1][1:].split(",") if replies[-1][0] == "m" else []:
            replies += map(remote.ask, [f"Hg{thread}", "Qbtrace:bts", "g"])
        if remote.ask(f"Z0,{steady.values['tick']},1") == "OK":
            for _ in range(4):
                replies.append(remote.ask("vCont;c"))
                if not replies[-1].startswith("T05"):
                    break
                replies += map(remote.ask, ["qXfer:btrace:read:all:0,fff",
                                            "qXfer:threads:read::0,fff"])
        remote.ask("D")
        flag.unlink()
        remote.ask("D")
        steady.assert_as_it_was()
    assert any(reply.startswith("E") for reply in replies)
    steady.assert_right_result()
