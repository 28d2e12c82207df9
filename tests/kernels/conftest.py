"""Real kernels on an emulated Intel CPU. `make check-kernels` runs these tests."""

import contextlib
import shutil

import pytest

from harness import BUILD, SOURCE
from harness.board import Board, Server
from harness.gdb import Gdb
from harness.tracectl import tracectl

# The Debian release that has each, and options for it.
KERNELS = {
    "4.19": ("buster", ""),
    "5.10": ("bullseye", ""),
    "6.1": ("bookworm", ""),
    "6.12-ptrace": ("trixie", "proc_mem.force_override=ptrace"),
    "6.12-never": ("trixie", "proc_mem.force_override=never"),
}
PROGRAMS = ["awkward", "flow", "kernels", "replayed", "steady", "threads"]


@pytest.fixture(scope="session")
def board_folder(tmp_path_factory, program):
    folder = tmp_path_factory.mktemp("board")
    for path in BUILD / "tracestub", BUILD / "tracectl", *(program(f"{n}.c") for n in PROGRAMS):
        shutil.copy(path, folder)
    shutil.copytree(SOURCE / "tests/client/history-1.trace", folder / "kept.trace")
    for name, options in ("portable", ["--cpu=x86-64-v2"]), ("native", []):
        tracectl("record", "--time-travel", *options, "-o", folder / f"{name}.trace",
                 folder / "replayed", "crashes", status=139)
    return folder


@pytest.fixture(scope="session", params=KERNELS)
def board(request, board_folder):
    release, options = KERNELS[request.param]
    try:
        running = Board(board_folder, "Haswell", "x86", release=release, options=options)
    except AssertionError as error:
        if f"cannot get Debian {release}" not in str(error):
            raise
        pytest.skip(f"apt's mirror does not have Debian {release}")
    with contextlib.closing(running):
        assert running.shell("uname -r").startswith(request.param.split("-")[0] + ".")
        yield running


@pytest.fixture
def debug(board, closing):
    """debug(argv, recorder): as elsewhere. `wrapper` is a command to start the stub with."""
    def start(argv, recorder="translate", wrapper=()):
        first, *options = *wrapper, "./tracestub", "--once", f"--recorder={recorder}"
        server = closing(Server(board, first, options, [f"./{argv[0]}", *argv[1:]]))
        gdb = closing(Gdb(board.folder / argv[0]))
        gdb.run("set remotetimeout 60", "set sysroot /nonexistent")
        return gdb.reach_begin(server)
    return start
