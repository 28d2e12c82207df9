"""tests/programs/steady.c, which shows whether a debugger has done it harm."""

from pathlib import Path

from harness import wait_for


class Steady:
    """`values` has, in hex, its pid, a function that all workers call and a word they write."""

    def __init__(self, process):
        self.process, self.pid, self._lines = process, process.pid, 0
        tick, watched = process.expect(r"ready (\w+) (\w+)\n").groups()
        self.values = {"pid": f"{self.pid:x}", "tick": tick, "watched": watched}
        self.assert_running()
        self._at_first = self._condition()

    def _condition(self):
        with Path(f"/proc/{self.pid}/mem").open("rb", buffering=0) as memory:
            memory.seek(int(self.values["tick"], 16))
            code = memory.read(16)
        return (code, self.process.descriptors(), self.process.proc("maps"),
                [self.process.status(field) for field in ("SigBlk", "SigIgn", "SigCgt")])

    def assert_running(self):
        self._lines += 1
        self.process.send("\n")
        self.process.expect(f"alive {self._lines}\n")

    def assert_as_it_was(self):
        wait_for(lambda: self.process.status("TracerPid") == "0", "the stub to let go")
        self.assert_running()
        assert self._condition() == self._at_first

    def assert_right_result(self):
        self.process.popen.stdin.close()
        assert self.process.wait() == 0
        assert self.process.stdout.endswith("works: 5\n")
