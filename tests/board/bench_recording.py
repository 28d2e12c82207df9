"""`make bench-board`: what the stub costs on the board. Times are the emulator's CPU time."""

import re
import statistics

import pytest

from harness.board import STUB

REPEATS = 2


def test_size_and_memory(debug, capsys):
    def peak_memory(recorder, stub):
        gdb = debug(["portable", "calls"], recorder, stub)
        if recorder:
            gdb.run("record btrace")
        gdb.run("break leaf", "continue", "backtrace", "next", "info registers", "delete")
        gdb.run_to("done")
        gdb.run("info record")
        peak = gdb.stub.peak_memory()
        gdb.run("kill")
        gdb.stub.wait()
        return peak

    ours, theirs = peak_memory("auto", "./tracestub"), peak_memory(None, "/bin/gdbserver")
    with capsys.disabled():
        print(f"\nfile {STUB.stat().st_size // 1000} kB; resident {ours // 1000} kB while "
              f"recording, and gdbserver {theirs // 1000} kB")
    assert ours < 2_000_000


@pytest.mark.parametrize("case, rounds", [("workload", 1), ("tight_loop", 400)])
def test_leaping_beats_stepping(board, debug, capsys, case, rounds):
    def microseconds_an_instruction(recorder, scale):
        gdb = debug(["portable", case, rounds * scale], recorder)
        gdb.record("bts")
        before = board.cpu_seconds()
        gdb.run_to("done")
        seconds = board.cpu_seconds() - before
        count = int(re.search(r"Recorded (\d+) instructions", gdb.run("info record"))[1])
        gdb.run("kill")
        gdb.stub.wait()
        return 1e6 * seconds / count

    pairs = [(microseconds_an_instruction("step", 1), microseconds_an_instruction("leap", 4))
             for _ in range(REPEATS)]
    step, leap = map(statistics.mean, zip(*pairs))
    with capsys.disabled():
        print(f"\n{board.cpu}, {case}: step {step:.0f} us, leap {leap:.0f} us an instruction: "
              f"{step / leap:.1f}x")
    assert step / leap >= 3
