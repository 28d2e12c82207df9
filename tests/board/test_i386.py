"""The static i386 stub, which this machine runs itself."""

import pytest

from harness import BUILD
from harness.gdb import GdbError
from harness.process import Stub

pytestmark = pytest.mark.short


class NarrowStub(Stub):
    PATH = BUILD / "cross" / "i686" / "bin" / "tracestub"


def test_debugs_a_32_bit_program(program, closing, start_gdb):
    path = program("portable.c", compiler="i686-linux-gnu-gcc")
    stub, gdb = closing(NarrowStub(path, "writes", options=["--once"])), start_gdb(path)
    gdb.connect(stub)
    gdb.run_to("begin")
    assert (gdb.value("local"), gdb.value("leaf(7)")) == (5, 22)
    gdb.run("watch watched", "continue", "continue", "stepi")
    assert gdb.value("watched") == 7
    assert gdb.finish_program() == 0 and stub.stdout == "writes: 1\n"


def test_says_why_it_cannot_record(program, closing, start_gdb):
    path = program("portable.c", compiler="i686-linux-gnu-gcc")
    gdb = start_gdb(path)
    gdb.connect(closing(NarrowStub(path, "calls", options=["--recorder=step"])))
    with pytest.raises(GdbError, match="without Zydis"):
        gdb.run("record btrace bts")


def test_refuses_a_64_bit_program(program, closing):
    stub = closing(NarrowStub(program("portable.c"), "calls"))
    assert stub.wait() != 0 and "64-bit" in stub.stderr
