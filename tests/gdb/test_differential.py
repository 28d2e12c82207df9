"""Generated programs end with the same registers, memory and history however they are run.

TRACESTUB_SEEDS=100-200 tries other seeds. Odd seeds are position-independent, and the code of
every third is writable.
"""

import os
import random

import pytest

from harness.cache import made_once
from harness.generator import generate

FIRST_SEED, LAST_SEED = map(int, os.environ.get("TRACESTUB_SEEDS", "1-4").split("-"))


@pytest.fixture(params=range(FIRST_SEED, LAST_SEED + 1))
def seed(request):
    return request.param


@pytest.fixture
def storm(program, run_folder, seed):
    """storm(rounds, signals, longest delay in microseconds): a command line."""
    source = made_once(run_folder, "code.s", seed, lambda path: path.write_text(generate(seed)))
    path = program("storm.c", source, "-static-pie" if seed % 2 else "-static")
    return lambda rounds, signals, delay: [path, "storm", rounds, signals, delay * 1000]


def generated_part(gdb, path):
    assert None not in path
    code = range(gdb.address("generated"), gdb.address("generated_end"))
    return [address for address in path if address in code]


def stops_until_done(gdb):
    """Yields at each SIGUSR2. SIGUSR1 goes straight to the program."""
    gdb.run("handle SIGUSR2 stop pass", "break *done", "continue")
    while gdb.pc != gdb.address("done"):
        yield
        gdb.run("continue")


@pytest.fixture
def one_round(oracle, storm):
    def path_of(gdb):
        path = generated_part(gdb, oracle(storm(1, 0, 1)))
        assert path
        return path
    return path_of


def test_whole_history(debug, storm, one_round, assert_native_result, seed, recorder, trace_format):
    rounds, signals, delay = (40, 200, 100) if recorder == "translate" else (3, 40, 8000)
    argv, dice = storm(rounds, signals, delay), random.Random(seed)
    gdb = debug(argv, recorder)
    gdb.record(trace_format)
    for _ in stops_until_done(gdb):
        if dice.random() < 0.2:
            gdb.run("info record")
    gdb.assert_same_path(generated_part(gdb, gdb.history()), one_round(gdb) * rounds)
    assert_native_result(gdb, argv)


def test_long_storm(debug, storm, one_round, assert_native_result, seed):
    """Here most signals land in code that is already translated and linked."""
    argv = storm(50000, 800, 200)
    gdb = debug(argv, "translate")
    gdb.record("pt" if seed & 2 else "bts", size=4096)
    path, tails = one_round(gdb), []
    for number, _ in enumerate(stops_until_done(gdb)):
        if number % 10 == 0:
            gdb.run("maintenance btrace clear")
            tails.append(generated_part(gdb, gdb.history()))
    assert any(tails)
    for tail in filter(None, tails):
        rounds = path * (len(tail) // len(path) + 2)
        assert any(rounds[at:at + len(tail)] == tail
                   for at, address in enumerate(path) if address == tail[0])
    assert_native_result(gdb, argv)
