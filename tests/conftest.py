"""Fixtures for every suite. Whatever they start ends with the test.

By hand, after `make`:  /usr/bin/python3 -m pytest tests/gdb/test_history.py -k translate-pt
TRACESTUB_BUILD names the build folder (build/ by default) and TRACESTUB_TIMEOUT limits each wait.
"""

import contextlib
import json
import os
import signal
import subprocess

import pytest

pytest.register_assert_rewrite("harness")

from harness import SOURCE, TIMEOUT  # noqa: E402
from harness.cache import made_once  # noqa: E402
from harness.gdb import Gdb  # noqa: E402
from harness.hosts import needs_x86  # noqa: E402
from harness.process import Process, Stub  # noqa: E402
from harness.remote import Remote  # noqa: E402
from harness.steady import Steady  # noqa: E402

os.environ.pop("DEBUGINFOD_URLS", None)  # no test may ask a server that is not its own

# nohup and a shell's & leave these signals ignored, which programs under test would inherit.
for ignored in signal.SIGHUP, signal.SIGINT, signal.SIGQUIT:
    if signal.getsignal(ignored) == signal.SIG_IGN:
        signal.signal(ignored, signal.SIG_DFL)

PROGRAMS = SOURCE / "tests" / "programs"


def pytest_collection_modifyitems(items):
    for item in items:
        if needs_x86(item.nodeid):
            item.add_marker(pytest.mark.skip("this test needs an x86-64 machine"))


@pytest.fixture(scope="session")
def run_folder(tmp_path_factory):
    """A folder that the workers of one run share."""
    folder = tmp_path_factory.getbasetemp()
    return folder.parent if "PYTEST_XDIST_WORKER" in os.environ else folder


@pytest.fixture(scope="session")
def program(run_folder):
    """program("signals.c", *flags): the path of that file of tests/programs, compiled once."""
    def build(name, *flags, compiler=None):
        source = PROGRAMS / name
        compiler = compiler or ("g++" if source.suffix == ".cc" else "gcc")
        command = [compiler, "-g", "-O1", "-D_GNU_SOURCE",
                   f"-I{SOURCE}", "-pthread", "-Wl,-z,now", source, *flags]
        return made_once(run_folder, source.stem, command, lambda path: subprocess.run(
            [*command, "-o", path], check=True, timeout=TIMEOUT))
    return build


@pytest.fixture
def closing():
    """closing(thing) returns it, and closes it after the test, newest first."""
    with contextlib.ExitStack() as stack:
        yield lambda thing: stack.enter_context(contextlib.closing(thing))


@pytest.fixture
def spawn(closing):
    """spawn(*argv): a Process."""
    return lambda *argv, **options: closing(Process(argv, **options))


@pytest.fixture
def start_stub(closing):
    """start_stub(*command, options=[...]): a Stub."""
    return lambda *command, **options: closing(Stub(*command, **options))


@pytest.fixture
def memory_limit():
    """memory_limit(size): the words to put before a command so that it sees a container's limit."""
    def prefix(size):
        script = f"mount -t tmpfs none /sys/fs/cgroup; echo {size} >/sys/fs/cgroup/memory.max"
        words = ["unshare", "--map-root-user", "--mount", "sh", "-ec", f'{script}; exec "$@"', "sh"]
        if subprocess.run([*words, "true"], capture_output=True).returncode != 0:
            pytest.skip("mount namespaces are not allowed")
        return words
    return prefix


@pytest.fixture
def start_gdb(closing):
    """start_gdb(program): a Gdb that is not yet connected."""
    return lambda *arguments, **options: closing(Gdb(*arguments, **options))


@pytest.fixture
def connect(closing):
    """connect(stub): a Remote that has sent nothing yet."""
    return lambda stub: closing(Remote(stub.port))


@pytest.fixture
def steady(spawn, program):
    """A running Steady, to attach to."""
    return Steady(spawn(program("steady.c"), "works"))


@pytest.fixture(params=["translate", "step"])
def recorder(request):
    return request.param


@pytest.fixture(params=["bts", "pt"])
def trace_format(request):
    return request.param


@pytest.fixture
def launch_stub(start_stub):
    """launch_stub(argv, recorder): a Stub whose program takes the same path as the oracle's."""
    # The path through libc depends on where the stack is, so the environment is empty in both.
    return lambda argv, recorder: start_stub(
        *argv, env={}, options=["--once", "--no-startup-with-shell", f"--recorder={recorder}"])


@pytest.fixture
def debug(launch_stub, start_gdb):
    """debug(argv, recorder): a Gdb at begin() of a launched program. Its `stub` is the Stub."""
    def start(argv, recorder="auto"):
        stub = launch_stub(argv, recorder)
        return start_gdb(argv[0]).reach_begin(stub)
    return start


@pytest.fixture
def debug_natively(start_gdb):
    """debug_natively(argv): the same with no stub at all."""
    def start(argv):
        gdb = start_gdb(argv[0])
        gdb.run("set startup-with-shell off", "unset environment", "tbreak *begin",
                "run " + " ".join(map(str, argv[1:])))
        return gdb
    return start


@pytest.fixture
def oracle(run_folder, debug_natively):
    """oracle(argv): the addresses from begin() to done(), by native GDB's stepi, found once."""
    def path_of(argv):
        def step(file):
            file.write_text(json.dumps(debug_natively(argv).step_to("done")))
        path = json.loads(made_once(run_folder, "oracle", argv, step).read_text())
        assert path
        return path
    return path_of


@pytest.fixture
def assert_native_result(spawn):
    """assert_native_result(gdb, argv): runs the program to its end, and compares."""
    def compare(gdb, argv):
        native = spawn("/usr/bin/setarch", "-R", *argv, env={})
        assert native.wait() == 0 and native.stdout
        assert gdb.finish_program() == 0
        assert gdb.stub.stdout == native.stdout
    return compare


@pytest.fixture
def check_recording(debug, oracle, assert_native_result):
    """Records a program: the native result, no gaps and the oracle's path.

    Without `exact`, as when stepi would disturb the program, the path need only be possible.
    """
    def check(argv, recorder, trace_format, exact=True):
        gdb = debug(argv, recorder)
        gdb.record(trace_format)
        gdb.run_to("done")
        if exact:
            gdb.assert_history(oracle(argv))
        else:
            history = gdb.history()
            assert history[0] == gdb.address("begin")
            gdb.assert_possible_path(history)
        assert_native_result(gdb, argv)
    return check
