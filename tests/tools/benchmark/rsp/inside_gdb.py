"""Runs in GDB's own Python, where the scripts of rows.py call it."""

import json
import os
import socket
import time

import gdb


def meet():
    """The stub is launched only now, so that GDB's start-up is neither timed nor hides its own."""
    global stub
    with socket.socket(fileno=int(os.environ["RSP_BENCH_FD"])) as link:
        link.send(b"!")
        stub = json.loads(link.recv(4096))


def clocks():
    stub_cpu = time.clock_gettime(~stub["pid"] << 3 | 2) if stub["pid"] else 0
    return [time.monotonic(), time.thread_time(), stub_cpu]


def begin(at_launch=False):
    global begun
    begun = [stub["launched"], time.thread_time(), 0] if at_launch else clocks()


def end():
    print("=clocks", *(now - then for now, then in zip(clocks(), begun)))


def need_target_conditions():
    if "currently target" not in gdb.execute("show breakpoint condition-eval", to_string=True):
        raise gdb.GdbError("no target-side conditions")


def memory():
    if stub["pid"]:
        with open("/proc/%d/status" % stub["pid"]) as status:
            print("=rss", status.read().split("VmHWM:")[1].split()[0])
