"""Nothing that a program does to its own memory hurts the stub or spoils a reply."""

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
