"""The work that is timed, and how its results are checked."""

import collections
import filecmp
import itertools
import os
import re

from benchmark.timing import Failure

MB = 1 << 20
Sizes = collections.namedtuple("Sizes", "steps turns stops hits read write threads libraries ms")
FULL = Sizes(5000, 5000, 500, 20000, 64 * MB, 16 * MB, 500, 200, 10)
QUICK = Sizes(500, 250, 50, 1000, 4 * MB, 1 * MB, 50, 20, 1)


class Row:
    """One piece of work: `setup`, then `timed`, then `after` are GDB commands.

    `expect` maps GDB expressions, evaluated last, to their values.  `verify` is
    given GDB's output and says whether it is right.  With `files`, GDB fetches
    libraries through the stub (its default) instead of reading them locally.
    """

    def __init__(self, name, what, args, timed, setup=(), after=(), expect=None, verify=None,
                 from_launch=False, files=False, stdio=False, delay=0):
        self.name, self.what, self.args = name, what, [str(arg) for arg in args]
        self.setup, self.timed, self.after = setup, timed, after
        self.expect, self.verify = expect or {}, verify
        self.from_launch, self.files, self.stdio, self.delay = from_launch, files, stdio, delay

    def script(self, target):
        connect = ["target remote " + target]
        lines = [] if self.files else ["set sysroot /"]
        lines += ["python meet()"]
        if self.from_launch:
            lines += ["python begin(at_launch=True)", *connect, *self.setup]
        else:
            lines += [*connect, *self.setup, "python begin()"]
        lines += [*self.timed, "python end()", *self.after]
        lines += [f'printf "=value %ld\\n", (long) ({expr})' for expr in self.expect]
        return "\n".join(lines + ["python memory()", "echo =finished\\n", "kill", ""])

    def check(self, output):
        values = re.findall(r"^=value (-?\d+)$", output, re.M)
        for (expr, wanted), got in itertools.zip_longest(self.expect.items(), values):
            if got != str(wanted):
                raise Failure(f"wrong answer: {expr} is {got}, not {wanted}")
        if self.verify and not self.verify(output):
            raise Failure("wrong answer")


def make_rows(n):
    def run_to(place):
        return [f"tbreak {place}", "continue"]

    def below(count):
        return count * (count - 1) // 2

    def copied(name):
        def verify(_):
            filecmp.clear_cache()
            return os.path.exists("out.bin") and filecmp.cmp(name, "out.bin", shallow=False)
        return verify

    def count(pattern, output):
        return len(re.findall(pattern, output, re.M))

    def threads_right(output):
        ids = sorted(map(int, re.findall(r"^#\d+ .* park \(id=(\d+)\)", output, re.M)))
        return (ids == list(range(n.threads))
                and count(r"^[* ] +\d+ +Thread ", output) == 3 * (n.threads + 1))

    def libraries_right(output):
        return (count(r"^0x.* Yes .*/plugin\d+\.so$", output) == n.libraries
                and count(r"^#1 .* plugin_entry \(", output) == 1)

    turns, probe = n.steps // 4, n.hits // 3
    start = dict(args=["none", 7], timed=run_to("main"), expect={"argc": 3, "argv[2][0]": 55},
                 from_launch=True, files=True)
    tour = dict(
        args=["descend", 10], from_launch=True, delay=n.ms / 1000,
        expect={"total": 19, "depth": 1},
        timed=[*run_to("ready"), "backtrace", "finish", *["next"] * 4, "info locals",
               "info registers", "x/32gx $sp", "stepi", "finish"],
        verify=lambda output: count(r"^#\d+ .* descend \(depth=", output) == 11)
    return [
        Row("start", "launch to main, TCP", **start),
        Row("start-stdio", "launch to main, pipe", stdio=True, **start),
        Row("stepi", f"{n.steps} stepi", ["spin", 0], [f"stepi {n.steps}"],
            setup=run_to("*spin_loop"),
            expect={"$rax": turns, "$rcx": below(turns + 1), "$rdx": 3 * turns,
                    "(long) $pc - (long) &spin_loop": 0}),
        Row("next", f"next over {n.turns} turns", ["line", n.turns], ["next"],
            setup=run_to("long_line"), expect={"total": below(n.turns)}),
        Row("break", f"{n.stops} reported hits", ["calls", 2 * n.stops], ["continue"],
            setup=[*run_to("main"), "break hit", f"ignore $bpnum {n.stops}"],
            expect={"i": n.stops, "total": below(n.stops)}),
        Row("cond", f"{n.hits} false conditions", ["calls", 2 * n.hits], ["continue"],
            setup=[*run_to("main"), "python need_target_conditions()",
                   f"break hit if i == {n.hits}"],
            expect={"i": n.hits, "total": below(n.hits)}),
        Row("trace", f"{n.hits} tracepoint hits", ["calls", n.hits],
            ["tstart", *run_to("done"), "tstop"],
            setup=[*run_to("main"), "set trace-buffer-size 100000000", "trace hit", "actions",
                   "collect i, total", "end"],
            after=["tstatus", f"tfind {probe}"], expect={"i": probe, "total": below(probe)},
            verify=lambda output: f"Collected {n.hits} trace frames" in output),
        Row("read", f"dump {n.read // MB} MB", ["load", n.read, "big.bin"],
            ["dump binary memory out.bin buffer buffer+buffer_size"],
            setup=run_to("ready"), verify=copied("big.bin")),
        Row("write", f"restore {n.write // MB} MB", ["save", n.write, "out.bin"],
            ["restore small.bin binary buffer"],
            setup=run_to("ready"), after=run_to("done"), verify=copied("small.bin")),
        Row("get", f"remote get {n.read // MB} MB", ["none", 0], ["remote get big.bin out.bin"],
            verify=copied("big.bin")),
        Row("threads", f"{n.threads} threads, 3 stops", ["threads", n.threads],
            ["continue", "info threads"] * 3 + ["thread apply all backtrace"],
            setup=[*run_to("main"), "break hit"], expect={"i": 2}, verify=threads_right),
        Row("libs", f"dlopen {n.libraries} libraries", ["libraries", n.libraries],
            [*run_to("ready"), "info sharedlibrary", "backtrace"],
            setup=run_to("main"), files=True, verify=libraries_right),
        Row("delay", f"{n.ms} ms link, local files", **tour),
        Row("delay-files", f"{n.ms} ms link, remote files", files=True, **tour),
    ]
