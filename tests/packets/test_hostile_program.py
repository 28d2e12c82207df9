"""Nothing that a program does to its own memory hurts the stub or spoils a reply."""

import os
import re

import pytest

from harness.script import ERROR, run_script


@pytest.mark.parametrize("case, libraries", [
    ("odd_names", r"(?!.*\x1b).*libc\.so.*name=.&#34;/&#62;.*"),
    ("wild_pointers", r".*libc\.so.*"),
    ("looping_list", r"(?!.*libc\.so.*libc\.so).*</library-list-svr4>"),
])
def test_lies(limited_stub, program, case, libraries):
    run_script(limited_stub(program("hostile.c"), case), f"""
        handshake multiprocess+
        send c
        match T1e.*
        read libraries-svr4
        match {libraries}
        read threads
        match <threads>\\s*<thread [^<\\n]*/>\\s*</threads>\\s*
        read osdata threads
        send c
        match W00.*""")


def test_a_list_of_libraries_that_is_too_long(limited_stub, program):
    run_script(limited_stub(program("hostile.c"), "huge_list"), f"""
        handshake
        send c
        send qXfer:libraries-svr4:read::0,fff
        match {ERROR}
        send c
        match W00.*""")


@pytest.mark.parametrize("seed", range(int(os.environ.get("SCRIBBLE_SEEDS", 2))))
@pytest.mark.parametrize("part", ["ring", "slots", "cache"])
def test_scribbling_on_what_the_translator_shares(limited_stub, program, part, trace_format, seed):
    """Only a spoiled ring leaves the program itself sound."""
    is_ring = part == "ring"
    stub = limited_stub(program("hostile.c"), f"scribbles_on_{part}", seed,
                        options=["--recorder=translate"])
    reply, = run_script(stub, f"""
        handshake
        send !
        send Qbtrace:{trace_format}
        expect OK
        send c
        match (?<stop>{"T1e" if is_ring else "T..|W01|X.."}).*
        print ${{stop}}""")
    assert not re.search(r"line \d+: (?!numbers)", stub.stderr), "it found nothing to scribble on"
    if reply[0] == "T":
        run_script(stub, "handshake\nsend !\n" + "read btrace all\nsend s\nmatch [TXW].*\n" * 3 +
                   "send Qbtrace:off\nexpect OK\nsend k")
    run_script(stub, f"handshake\nsend !\nsend vRun;{b'/bin/true'.hex()}\nsend c\nmatch W00.*")
