"""Asking about probes and recording them."""

import json

from harness import SOURCE
from harness.tracectl import entries, tracectl

PROBED = SOURCE / "tests/programs/probed.c"


def marked(name):
    """The place of the line of probed.c that has /* @NAME */."""
    lines = PROBED.read_text().splitlines()
    return f"probed.c:{next(n for n, text in enumerate(lines, 1) if f'@{name} ' in text)}"


# What the scenes "values" and "returns" print.
VALUES = [
    "walk rounds text:string scale", f"turn={marked('turn')} i sum", "square side",
    f"members={marked('members')} node->count node->inner.half node->inner.byte node->next->count "
    "node->name node->label:string node->low node->middle node->wide node->grid[1][2] node->ratio "
    "total huge own", "walked=walk%return $retval"]
RETURNS = [f"{name}={name}%return {parameter} $retval" for name, parameter in [
    ("by_tail", "number"), ("by_pointer", "number"), ("by_library", "digits:string"),
    ("halved", "number"), ("descend", "depth"), ("leap", "number")]]


def ask(*arguments, status=0):
    done = tracectl("probe", *arguments, status=status)
    return done.stderr if status else done.stdout


def record(folder, probes, *arguments, status=0):
    """Returns the program's output, and each hit as a list of its name and its values."""
    done = tracectl("record", "-o", folder, *(f"--probe={probe}" for probe in probes), *arguments,
                    status=status)
    return done.stdout, [[hit["probe"], *hit["values"].values()]
                         for hit in entries(folder, "--probes")]


def printed(output):
    return [json.loads(line) for line in output.splitlines()]
