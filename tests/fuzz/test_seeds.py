"""Each fuzz target survives its seeds, and the same few mutations of them in every run."""

import os
import platform
import random

import pytest

from fuzz.corpus import TARGETS, seeds_of, write_inputs
from harness import BUILD

MUTATIONS = 100


def mutate(chance, seeds):
    data = bytearray(chance.choice(seeds))
    for _ in range(chance.randint(1, 3)):
        at, other = chance.randrange(len(data) + 1), chance.choice(seeds)
        data[at:at + chance.randrange(3)] = chance.choice([
            b"", chance.randbytes(1), b"f" * 16, other[chance.randrange(len(other)):][:20]])
    return bytes(data)


@pytest.mark.parametrize("target", TARGETS)
def test_seeds_and_mutations(spawn, tmp_path, target):
    if target in ("history", "ring") and platform.machine() != "x86_64":
        pytest.skip("only the x86-64 stub has this reader")
    seeds, chance = seeds_of(target), random.Random(target)
    paths = write_inputs(tmp_path, seeds + [mutate(chance, seeds) for _ in range(MUTATIONS)])
    runner = spawn(BUILD / "tests/fuzz/standalone", *paths,
                   env={**os.environ, "FUZZ_TARGET": target})
    assert runner.wait() == 0, runner.stdout.splitlines()[-2:]
    assert str(paths[-1]) in runner.stdout
