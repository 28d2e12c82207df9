"""Repeated, interleaved measurements."""

import statistics
import time


class Failure(Exception):
    """The work was not done, or was done wrongly, so it gets no time."""


class Missing(Failure):
    """The machine lacks a program, which is no fault of what is measured."""

    def __str__(self):
        return f"{self.args[0]} is not installed"


def sample(contenders, runs, seconds):
    """Map each name of {name: function} to the function's results, or to its first Failure.

    Each runs `runs` times, or until it has taken `seconds`. The order turns with each round, so
    that a change in the machine's load falls on all alike.
    """
    names = list(contenders)
    results, spent = {name: [] for name in names}, dict.fromkeys(names, 0.0)
    for turn in range(runs):
        first = turn % len(names)
        for name in names[first:] + names[:first]:
            if isinstance(results[name], Failure) or (turn and spent[name] >= seconds):
                continue
            start = time.monotonic()
            try:
                results[name].append(contenders[name]())
            except Failure as failure:
                results[name] = failure
            spent[name] += time.monotonic() - start
    return results


def median(samples, key=None):
    """Of one entry of sample(), or of one field of it. A Failure is passed on."""
    if isinstance(samples, Failure):
        return samples
    return statistics.median(samples if key is None else (each[key] for each in samples))


def ratio(top, bottom):
    """A Failure is passed on."""
    return next((each for each in (top, bottom) if isinstance(each, Failure)), None) or top / bottom


def run_count(samples):
    return None if isinstance(samples, Failure) else len(samples)
