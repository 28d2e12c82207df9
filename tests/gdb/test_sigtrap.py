"""Our traps leave the program's own SIGTRAP settings as they were."""

import pytest

WAYS = {
    "hit": ["break *visit", "ignore $bpnum 1000"],
    "condition": ["break *visit if $rdi == 99"],
    "hardware": ["hbreak *visit", "ignore $bpnum 1000"],
    "steps": ["tbreak *visit", "continue", "stepi 20"],
}


@pytest.mark.parametrize("case,way", [
    *((case, way) for case in ["ignores", "handles_and_blocks"] for way in WAYS),
    ("blocks", "hit"), ("leaves_pending", "hit"), ("leaves_pending", "condition"),
    ("blocks_in_handler", "condition")])
def test_settings_survive(debug, program, assert_native_result, case, way):
    argv = [program("sigtrap.c"), case]
    gdb = debug(argv)
    gdb.run(*WAYS[way])
    gdb.run_to("done")
    assert_native_result(gdb, argv)


def test_settings_from_before_attaching(spawn, program, start_stub, start_gdb):
    target = spawn(program("sigtrap.c"), "waits_for_debugger")
    target.expect("ready\n")
    gdb = start_gdb(target.argv[0])
    gdb.connect(start_stub(target.pid, options=["--once", "--attach"]))
    target.send("\n")
    gdb.run_to("visit")
    gdb.run("stepi", "detach")
    assert target.wait() == 0
    assert target.stdout.endswith("waits_for_debugger: 286\n")


def test_watching_does_not_trap_a_program_that_stops_the_stub(debug, program):
    assert debug([program("sigtrap.c"), "stops_the_stub"]).finish_program() == 0
