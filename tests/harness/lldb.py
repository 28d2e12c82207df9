"""A real LLDB, driven one command at a time."""

import json
import re
import shutil
from pathlib import Path

from harness.process import Process

EXECUTABLE = shutil.which("lldb-22")
# Reading the C library's debug information would take most of a test's time.
SETTINGS = ["auto-confirm true", "use-color false", "symbols.enable-external-lookup false",
            "target.preload-symbols false"]


class LldbError(Exception):
    """LLDB refused a command."""


class Lldb(Process):
    def __init__(self):
        commands = [*(f"settings set {setting}" for setting in SETTINGS),
                    f"command script import '{Path(__file__).with_name('inside_lldb.py')}'",
                    "script inside_lldb.serve()"]
        super().__init__([EXECUTABLE, "--no-lldbinit", "--batch",
                          *(word for command in commands for word in ("-o", command))])
        self._count = 0

    def run(self, *commands):
        """Run commands and return what the last one printed."""
        for command in commands:
            self.send(command + "\n")
            succeeded, output = json.loads(self.expect(rf"\nreply {self._count} (.*)\n")[1])
            self._count += 1
            print(f"(lldb) {command}\n{output[:2000]}", end="")
            if not succeeded:
                raise LldbError(output)
        return output

    def connect(self, stub):
        self.run(f"gdb-remote 127.0.0.1:{stub.port}")

    def value(self, expression):
        return int(re.search(r"= (-?\d+)", self.run(f"expression -- (long)({expression})"))[1])

    def break_at(self, symbol):
        self.run(f"breakpoint set --name {symbol} --skip-prologue false --one-shot true")

    def run_to(self, symbol):
        self.break_at(symbol)
        assert re.search(rf"frame #0: .*`{symbol}\b", self.run("continue"))

    def trace_items(self, thread="", options=""):
        return json.loads(self.run(
            f"thread trace dump instructions {thread} --all --forwards --raw --json {options}"))

    def history(self, thread=""):
        """A thread's addresses as LLDB decodes them, oldest first. An error is None."""
        return [None if "error" in item else int(item["loadAddress"], 16)
                for item in self.trace_items(thread)]
