"""A real GDB, driven one command at a time."""

import contextlib
import json
import re
import shutil
import socket
import subprocess
from pathlib import Path

from harness import TIMEOUT
from harness.process import Process

SETTINGS = ["confirm off", "pagination off", "width 0", "sysroot /", "debuginfod enabled off",
            "auto-load off", "breakpoint pending on", "debug-file-directory /nonexistent"]


class GdbError(Exception):
    """GDB refused a command."""


class Gdb(Process):
    def __init__(self, program=None, executable="gdb"):
        ours, theirs = socket.socketpair()
        with theirs:
            super().__init__([shutil.which(executable) or executable, "-nx", "-batch",
                              *(f"-iex=set {setting}" for setting in SETTINGS),
                              "-x", Path(__file__).with_name("inside_gdb.py"),
                              "-ex", f"python serve({theirs.fileno()})",
                              *([program] if program else [])], pass_fds=[theirs.fileno()])
        self._busy = False
        ours.settimeout(TIMEOUT)
        with ours:
            self._channel = ours.makefile("rw")

    def _request(self, function, *arguments):
        self._busy = True
        print(json.dumps([function, arguments]), file=self._channel, flush=True)

    def start(self, command):
        """Begin one last command, without waiting for it."""
        self._request("execute", command)

    def call(self, function, *arguments):
        """Call a function of inside_gdb.py."""
        self._request(function, *arguments)
        line = self._channel.readline()
        assert line, f"GDB ended during {function}{arguments}: {self.stderr}"
        self._busy = False
        reply = json.loads(line)
        if "error" in reply:
            raise GdbError(reply["error"])
        return reply["value"]

    def run(self, *commands):
        """Run commands and return what the last one printed."""
        for command in commands:
            print(f"(gdb) {command}")
            output = self.call("execute", command)
            print(output[:2000], end="")
        return output

    def connect(self, stub, target="remote"):
        self.run(f"target {target} 127.0.0.1:{stub.port}")

    def value(self, expression):
        return self.call("integer", expression)

    def address(self, symbol):
        return self.value(f"(unsigned long)&{symbol}")

    def addresses_in(self, function):
        listing = self.run(f"disassemble {function}")
        return {int(word, 16) for word in re.findall(r"(0x\w+) <\+", listing)}

    @property
    def pc(self):
        return self.value("(unsigned long)$pc")

    def run_to(self, symbol):
        self.run(f"tbreak *{symbol}", "continue")
        assert self.pc == self.address(symbol), f"stopped before {symbol}"

    def record(self, trace_format, size=4 << 20):
        self.run(f"set record btrace {trace_format} buffer-size {size}",
                 f"record btrace {trace_format}")

    def history(self):
        """The selected thread's addresses as GDB decodes them, oldest first. A gap is None."""
        return self.call("history")

    def functions(self):
        """The names in the selected thread's call history."""
        return self.call("functions")

    def step_to(self, symbol):
        """stepi up to `symbol` or a fatal signal; return the instructions that retired."""
        return self.call("step_to", self.address(symbol))

    def finish_program(self):
        """Run to the end; return the exit status, or minus the fatal signal."""
        self.run("delete", "handle all nostop noprint pass", "continue")
        assert not self.call("is_alive"), "the program stopped before its end"
        if self.value("$_isvoid($_exitcode)"):
            return -self.value("$_exitsignal")
        return self.value("$_exitcode")

    def assert_history(self, expected):
        self.assert_same_path(self.history(), expected)

    def assert_same_path(self, actual, expected):
        """Like ==, but shows the code where the two part."""
        if actual == expected:
            return
        at = next((i for i, (a, b) in enumerate(zip(actual, expected)) if a != b),
                  min(len(actual), len(expected)))
        lines = [f"histories of {len(actual)} and {len(expected)} instructions part at {at}"]
        for title, path in ("recorded", actual), ("expected", expected):
            lines += [f"{title}:", *self.call("describe", path[max(at - 4, 0):at + 4])]
        raise AssertionError("\n".join(lines))

    def assert_possible_path(self, history):
        """For runs that never repeat: each instruction must be able to follow the one before."""
        assert history and None not in history
        assert self.call("impossible_steps", history) == []

    def buffer_size(self):
        number, unit = re.search(r"Buffer size: (\d+)(\w*)", self.run("info record")).groups()
        return int(number) << {"": 0, "kB": 10, "MB": 20, "GB": 30}[unit]

    def close(self):
        """GDB leaves as it would on `quit`, unless it is stuck in a command."""
        self._channel.close()
        if not self._busy:
            with contextlib.suppress(subprocess.TimeoutExpired):
                self.popen.wait(5)
        super().close()
