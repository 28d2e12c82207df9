"""Packet scripts, as doc/scripts.md describes them, run by tracectl."""

from harness import SOURCE, TIMEOUT
from harness.tracectl import tracectl

ERROR = r"E[0-9a-f]{2}|E\..+"


def script_file(name):
    return (SOURCE / "tests" / "packets" / "scripts" / f"{name}.rsp").read_text()


def run_script(stub, text, **values):
    """Runs it on a new connection, with validation, and returns the lines that it printed."""
    done = tracectl("script", f"--remote=127.0.0.1:{stub.port}", f"--timeout={TIMEOUT}",
                    "--validate", *(f"--set={name}={value}" for name, value in values.items()),
                    "-", input=text)
    return done.stdout.splitlines()[:-1]


def each(packets, pattern):
    """Lines that send each packet, want a reply that matches, and see that all is still in step."""
    return "".join(f"send {packet}\nmatch {pattern}\nsend vCont?\nmatch vCont;c.*\n"
                   for packet in packets)
