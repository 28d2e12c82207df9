"""One run of one row: a fresh GDB and a fresh stub, in the current folder."""

import contextlib
import itertools
import json
import os
import random
import re
import shlex
import shutil
import socket
import subprocess
import sys
import time
from pathlib import Path

from benchmark.processes import compile_program
from benchmark.rsp import lldb_server
from benchmark.rsp.relay import Relay
from benchmark.timing import Failure
from harness import SOURCE

PORTS = itertools.cycle(range(10000, 30000))
HOOKS = Path(__file__).with_name("inside_gdb.py")
GDB_SETTINGS = [
    "set confirm off", "set pagination off", "set width 0", "set remotetimeout 20",
    "set debuginfod enabled off", "set auto-load off", "set debug-file-directory no-such-dir",
    "set print thread-events off",
]


def write_sample(name, size):
    """Data like a process's: half random, a quarter text, a quarter zeros."""
    rng = random.Random(size)
    text = ((SOURCE / "tests/programs/debugged.c").read_bytes() * 16)[:16384]
    with open(name, "wb") as file:
        for _ in range(size // 65536):
            file.write(rng.randbytes(32768) + text + bytes(16384))


def prepare(rows, sizes):
    """Write the files that the rows use."""
    compile_program("debugged.c", "inferior", "-g", "-O0", "-pthread", "-ldl")
    compile_program("debugged_plugin.c", "plugin.so", "-g", "-O0", "-shared", "-fPIC")
    Path("lldb.xml").write_text(lldb_server.description())
    os.mkdir("lib")
    for i in range(sizes.libraries):
        shutil.copy("plugin.so", f"lib/plugin{i}.so")
    if any(row.name in ("read", "write", "get") for row in rows):
        write_sample("big.bin", sizes.read)
        write_sample("small.bin", sizes.write)


def listening(port):
    entry = re.compile(rf":{port:04X} 0+:0000 0A ")
    for table in "/proc/net/tcp", "/proc/net/tcp6":
        with contextlib.suppress(FileNotFoundError), open(table) as file:
            if entry.search(file.read()):
                return True
    return False


def stop(process):
    process.kill()
    process.wait()


def launch(path, port, program, cleanup):
    """Start a stub and return its pid once it listens."""
    address = f"127.0.0.1:{port}"
    words = ["gdbserver", address, "--"] if lldb_server.is_at(path) else [address]
    stub = subprocess.Popen([path, *words, *program], stdin=subprocess.DEVNULL,
                            stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    cleanup.callback(stop, stub)
    deadline = time.monotonic() + 10
    while not listening(port):
        if stub.poll() is not None or time.monotonic() > deadline:
            raise Failure("never listened")
        time.sleep(0.0005)
    return stub.pid


def measure(gdb_path, path, row, limit):
    """Run one row once against one stub."""
    program = [os.path.abspath("inferior"), *row.args]
    port, relay = next(PORTS), None
    with contextlib.suppress(FileNotFoundError):
        os.unlink("out.bin")
    with contextlib.ExitStack() as cleanup:
        if row.stdio:
            if lldb_server.is_at(path):
                raise Failure("no stdio mode")
            target = "| exec " + shlex.join([path, "-", *program])
        elif row.delay:
            relay = Relay(port, row.delay)
            cleanup.callback(relay.close)
            target = f"127.0.0.1:{relay.port}"
        else:
            target = f"127.0.0.1:{port}"
        with open("row.gdb", "w") as file:
            extra = lldb_server.SETTINGS if lldb_server.is_at(path) else []
            print(*GDB_SETTINGS, *extra, row.script(target), sep="\n", file=file)

        ours, theirs = socket.socketpair()
        cleanup.enter_context(ours).settimeout(30)
        with theirs, open("gdb.log", "w") as log:
            gdb = subprocess.Popen(
                [gdb_path, "-nx", "-batch", "-x", HOOKS, "-x", "row.gdb", "inferior"],
                stdin=subprocess.DEVNULL, stdout=log, stderr=log, pass_fds=[theirs.fileno()],
                env={**os.environ, "LC_ALL": "C", "RSP_BENCH_FD": str(theirs.fileno())})
        cleanup.callback(stop, gdb)
        if not ours.recv(1):
            sys.exit("rsp-bench: GDB did not start:\n" + read_log())
        launched = time.monotonic()
        pid = 0 if row.stdio else launch(path, port, program, cleanup)
        ours.send(json.dumps({"pid": pid, "launched": launched}).encode())
        try:
            gdb.wait(limit)
        except subprocess.TimeoutExpired:
            raise Failure(f"not done in {limit} s") from None

    output = read_log()
    if "=finished" not in output:
        error = re.search(r"(?:GdbError: |Error in sourced command file:\n)(.*)", output)
        raise Failure(error[1][:100] if error else f"GDB's status was {gdb.returncode}")
    row.check(output)
    clocks = map(float, re.search(r"^=clocks (.*)", output, re.M)[1].split())
    sample = dict(zip(("wall", "gdb_cpu", "stub_cpu"), clocks))
    sample["cpu"] = sample["gdb_cpu"] + sample["stub_cpu"]
    if rss := re.search(r"^=rss (\d+)", output, re.M):
        sample["rss_kb"] = int(rss[1])
    if relay:
        sample["packets"] = relay.packets
    return sample


def read_log():
    with open("gdb.log", errors="replace") as file:
        return file.read()
