import resource

import pytest

from harness.process import Stub

ADDRESS_SPACE = 1 << 30
MOST_KILOBYTES = 256 * 1000


@pytest.fixture(scope="session")
def is_sanitized():
    return b"__asan_init" in Stub.PATH.read_bytes()


@pytest.fixture
def limited_stub(start_stub, is_sanitized):
    """As start_stub, in 1 GiB of address space. It must outlast the test, and stay under 256 MB.

    AddressSanitizer reserves terabytes and holds on to what is freed, so it has neither limit.
    """
    stubs = []

    def limit():
        if not is_sanitized:
            resource.setrlimit(resource.RLIMIT_AS, (ADDRESS_SPACE, ADDRESS_SPACE))

    def start(*command, options=()):
        stubs.append(start_stub(*command, options=["--multi", *options], preexec_fn=limit))
        return stubs[-1]

    yield start
    for stub in stubs:
        assert stub.popen.poll() is None
        assert is_sanitized or int(stub.status("VmHWM")) < MOST_KILOBYTES
