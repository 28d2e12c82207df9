import pytest

from harness.lldb import EXECUTABLE, Lldb


@pytest.fixture
def start_lldb(closing):
    """start_lldb(): an Lldb with no target."""
    if not EXECUTABLE:
        pytest.skip("lldb-22 is not installed")
    return lambda: closing(Lldb())


@pytest.fixture
def debug_in_lldb(start_lldb, launch_stub):
    """debug_in_lldb(argv, recorder): an Lldb at begin(). Its `stub` is the Stub."""
    def start(argv, recorder="auto"):
        lldb = start_lldb()
        lldb.stub = launch_stub(argv, recorder)
        lldb.run(f"target create {argv[0]}")
        lldb.connect(lldb.stub)
        lldb.run_to("begin")
        return lldb
    return start
