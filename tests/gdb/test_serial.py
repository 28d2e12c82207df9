"""Sessions over a serial line that damages bytes."""

import os
import random
import re
import signal
import termios

import pytest

from harness import wait_for
from harness.line import Line
from harness.process import Stub
from harness.remote import frame
from harness.tracectl import tracectl


class Noise:
    """Spoils one byte in about every sixth frame: in its payload or checksum, or a request's `$`.

    It spares what GDB cannot recover from: two bytes that cancel in the checksum, a checksum that
    is not hexadecimal, a run that swallows the `#`, and a frame that is spoilt time after time.
    """

    def __init__(self):
        self.dice, self.count = random.Random(1), {True: 0, False: 0}
        self._spoilt_last = {True: False, False: False}

    def __call__(self, data, is_request):
        def spoil(frame):
            text = bytearray(frame[0])
            at = self.dice.randrange(0 if is_request else 1, len(text))
            spoils = (self.dice.random() < 1 / 5 and text[at] not in b"#*"
                      and not self._spoilt_last[is_request])
            self._spoilt_last[is_request] = spoils
            if spoils:
                text[at] = ord("0" if text[at] != ord("0") else "1")
                self.count[is_request] += 1
            return bytes(text)
        return re.sub(rb"(?s)\$[^#$]*#..", spoil, data)


@pytest.fixture
def argv(program):
    return [program("flow.c"), "calls"]


@pytest.fixture
def serve(closing, spawn, argv):
    def start(damage):
        line = closing(Line(damage))
        line.stub = spawn(Stub.PATH, "--once", "--no-startup-with-shell", "--baud=115200",
                          line.stub_end, *argv, env={})
        line.stub.expect(re.escape(line.stub_end), "stderr")
        return line
    return start


def open_session(start_gdb, line, argv):
    gdb = start_gdb(argv[0])
    gdb.stub = line.stub
    gdb.run("set remotetimeout 60", f"target remote {line.client_end}")
    return gdb


def test_gdb_records_through_noise(serve, start_gdb, argv, oracle, assert_native_result):
    noise = Noise()
    gdb = open_session(start_gdb, serve(noise), argv)
    gdb.run_to("begin")
    gdb.record("bts")
    gdb.run_to("done")
    gdb.assert_history(oracle(argv))
    assert_native_result(gdb, argv)
    assert all(noise.count.values())


def test_tracectl_records_through_noise(serve, tmp_path):
    noise = Noise()
    line = serve(noise)
    tracectl("record", "--remote", line.client_end, "--until=done", "-o", tmp_path / "trace")
    assert all(noise.count.values())
    assert len(re.findall(r"\bleaf\b", tracectl("log", tmp_path / "trace").stdout)) == 16


def test_interrupt_recovers_a_lost_stop_reply(serve, start_gdb, argv):
    lost = []

    def lose_one(data, is_request):
        if is_request or lost or b"swbreak:" not in data or not armed:
            return data
        lost.append(data)
        return data.replace(b"$", b"z")

    armed = False
    gdb = open_session(start_gdb, serve(lose_one), argv)
    gdb.run_to("begin")
    gdb.run("break *leaf")
    armed = True
    gdb.start("continue")
    wait_for(lambda: lost, "the stop reply")
    os.kill(gdb.pid, signal.SIGINT)
    gdb.result()
    assert gdb.pc == gdb.address("leaf")


class LostAcknowledgements:
    """Drops the first `+` that follows each request with `pattern` in it."""

    def __init__(self, pattern):
        self.pattern, self.is_due, self.count = pattern, False, 0

    def __call__(self, data, is_request):
        if is_request:
            self.is_due |= bool(re.search(self.pattern, data))
        elif self.is_due and data.startswith(b"+"):
            self.is_due, self.count = False, self.count + 1
            return data[1:]
        return data


def test_a_lost_acknowledgement_repeats_nothing(serve, start_gdb, argv, oracle):
    loss = LostAcknowledgements(rb"\$")
    gdb = open_session(start_gdb, serve(loss), argv)
    gdb.run_to("begin")
    gdb.run("stepi 5")
    assert gdb.pc == oracle(argv)[5] and loss.count > 5


@pytest.mark.parametrize("argv", [["/bin/cat"]])
def test_a_resume_that_is_sent_again_is_done_once(serve, argv):
    line = serve(lambda data, is_request: data)
    with open(os.open(line.client_end, os.O_WRONLY | os.O_NOCTTY), "wb", 0) as terminal:
        terminal.write(frame(b"vCont;c") * 2)
        wait_for(lambda: line.replies.startswith(b"++"), "both acknowledgements")
        line.stub.popen.stdin.close()
        wait_for(lambda: b"#" in line.replies[:-2], "a reply")
    assert line.replies == b"+++" + frame(b"W00")


def test_line_is_used_sparingly(serve, start_gdb, argv):
    line = serve(lambda data, is_request: data)
    gdb = open_session(start_gdb, line, argv)
    gdb.run_to("begin")
    with open(os.open(line.stub_end, os.O_RDONLY | os.O_NOCTTY)) as terminal:
        assert termios.tcgetattr(terminal)[4] == termios.B115200
    before = len(line.replies)
    gdb.run("maint flush register-cache", "info all-registers")
    registers = gdb.run("maint packet g").split('"')[-2]
    assert b"*" in line.replies[before:] and len(line.replies) - before < len(registers)
