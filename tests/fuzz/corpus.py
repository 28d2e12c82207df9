"""Seeds. In NAME.seeds a line is one input, with C's escapes, or @PATH for a file of the tree."""

import codecs
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
TARGETS = sorted(path.stem for path in FOLDER.glob("*.seeds"))


def seeds_of(target):
    lines = (FOLDER / f"{target}.seeds").read_bytes().splitlines()
    return [(FOLDER.parents[1] / line[1:].decode()).read_bytes() if line.startswith(b"@")
            else codecs.decode(line, "unicode_escape").encode("latin-1") for line in lines if line]


def write_inputs(folder, inputs):
    folder.mkdir(parents=True, exist_ok=True)
    paths = [folder / f"seed-{number}" for number in range(len(inputs))]
    for path, data in zip(paths, inputs):
        path.write_bytes(data)
    return paths
