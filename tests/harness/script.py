"""Packet scripts, as doc/scripts.md describes them, run by tracectl."""

import subprocess

import pytest

from harness import BUILD, SOURCE, TIMEOUT

TRACECTL = BUILD / "tracectl"
ERROR = r"E[0-9a-f]{2}|E\..+"


def tracectl(*arguments, text=""):
    if not TRACECTL.exists():
        pytest.skip("this build has no tracectl")
    return subprocess.run([TRACECTL, *map(str, arguments)], input=text, capture_output=True,
                          encoding="utf-8", timeout=2 * TIMEOUT)


def script_file(name):
    return (SOURCE / "tests" / "packets" / "scripts" / f"{name}.rsp").read_text()


def run_script(stub, text, **values):
    """Runs it on a new connection, with validation, and returns the lines that it printed."""
    done = tracectl("script", f"--remote=127.0.0.1:{stub.port}", f"--timeout={TIMEOUT}",
                    "--validate", *(f"--set={name}={value}" for name, value in values.items()),
                    "-", text=text)
    assert done.returncode == 0, done.stderr
    return done.stdout.splitlines()[:-1]


def each(packets, pattern):
    """Lines that send each packet, want a reply that matches, and see that all is still in step."""
    return "".join(f"send {packet}\nmatch {pattern}\nsend vCont?\nmatch vCont;c.*\n"
                   for packet in packets)
