"""Private network and PID namespaces, for stubs that listen on every interface."""

import fcntl
import os
import socket
import struct
import sys


def isolate():
    """Run this tool again with only a loopback interface and only its own processes."""
    if os.environ.get("BENCH_ISOLATED") != "1":
        user = ["--map-root-user"] if os.geteuid() else []
        os.execvpe("unshare", ["unshare", *user, "--net", "--pid", "--mount-proc", "--kill-child",
                               sys.executable, *sys.argv],
                   {**os.environ, "BENCH_ISOLATED": "1"})
    if os.getpid() != 1:
        sys.exit(f"{sys.argv[0]}: not in a namespace of its own")
    siocsifflags, iff_up = 0x8914, 1
    with socket.socket() as control:
        fcntl.ioctl(control, siocsifflags, struct.pack("16sH22x", b"lo", iff_up))
