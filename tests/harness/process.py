"""Child processes whose output is kept and that never outlive their test."""

import contextlib
import os
import re
import signal
import subprocess
import tempfile
import time
from pathlib import Path

from harness import BUILD, TIMEOUT, wait_for

CRASHES = {-signal.SIGSEGV, -signal.SIGABRT, -signal.SIGBUS, -signal.SIGILL, -signal.SIGFPE}


def _text_of(file):
    size = os.fstat(file.fileno()).st_size
    return os.pread(file.fileno(), size, 0).decode(errors="replace")


class Process:
    """Standard input is a pipe. Other keyword arguments go to Popen."""

    def __init__(self, argv, **options):
        self.argv = [str(word) for word in argv]
        self._stdout, self._stderr = tempfile.TemporaryFile("a+b"), tempfile.TemporaryFile("a+b")
        # setpriv ends the child even if pytest is killed.
        self.popen = subprocess.Popen(["/usr/bin/setpriv", "--pdeathsig", "KILL", *self.argv],
                                      stdin=subprocess.PIPE, stdout=self._stdout,
                                      stderr=self._stderr, start_new_session=True, **options)
        self.pid = self.popen.pid

    @property
    def stdout(self):
        return _text_of(self._stdout)

    @property
    def stderr(self):
        return _text_of(self._stderr)

    def proc(self, name):
        """The text of one of its files under /proc."""
        return Path(f"/proc/{self.pid}/{name}").read_text()

    def status(self, field):
        """The first word of a field of its /proc status."""
        return re.search(rf"(?m)^{field}:\s*(\S+)", self.proc("status"))[1]

    def descriptors(self):
        return sorted(map(int, os.listdir(f"/proc/{self.pid}/fd")))

    @property
    def cpu_time(self):
        return time.clock_gettime(~self.pid << 3 | 2)  # the clock of clock_getcpuclockid(3)

    def send(self, text):
        self.popen.stdin.write(text.encode())
        self.popen.stdin.flush()

    def expect(self, pattern, stream="stdout"):
        """Wait until the output matches, and return the match."""
        def search():
            ended = self.popen.poll() is not None
            match = re.search(pattern, getattr(self, stream))
            assert match or not ended, f"{self.argv[0]} ended without {pattern!r}: {self.stderr}"
            return match
        return wait_for(search, f"{pattern!r} from {self.argv[0]}")

    def wait(self):
        """The exit status, or minus the fatal signal."""
        return self.popen.wait(TIMEOUT)

    def close(self):
        self.popen.terminate()
        try:
            self.popen.wait(5)
        except subprocess.TimeoutExpired:
            self.popen.kill()
            self.wait()
        with contextlib.suppress(BrokenPipeError):
            self.popen.stdin.close()
        print(f"--- {' '.join(self.argv)}: status {self.popen.returncode}")
        print(self.stdout[-3000:], self.stderr[-3000:], sep="")
        self._stdout.close()
        self._stderr.close()


class Stub(Process):
    """tracestub, listening on a port of its choice. A launched program shares its output."""

    PATH = BUILD / "tracestub"

    def __init__(self, *command, options=(), prefix=(), **popen_options):
        super().__init__([*prefix, self.PATH, *options, "127.0.0.1:0", *command], **popen_options)

    @property
    def port(self):
        return int(self.expect(r"Listening on port (\d+)\n", "stderr")[1])

    @property
    def launched_pid(self):
        return int(self.expect(r"created; pid = (\d+)\n", "stderr")[1])

    def close(self):
        """Also fails the test if the stub crashed or a sanitizer spoke."""
        with open(os.dup(self._stderr.fileno()), "rb") as stderr:
            super().close()
            report = re.search(r"(ERROR: \w+Sanitizer|runtime error:).*", _text_of(stderr))
        assert not report, report[0]
        assert self.popen.returncode not in CRASHES, "the stub crashed"
