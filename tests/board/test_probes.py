"""Probes in an AArch64 program, compiled on this host."""

import pytest

from harness.probes import RETURNS, VALUES, printed, record


@pytest.mark.parametrize("scene, probes", [("values", VALUES), ("returns", RETURNS)],
                         ids=["values", "returns"])
def test_probes(start_stub, tmp_path, scene, probes):
    stub = start_stub("./probed", scene, options=["--once", "--no-startup-with-shell"])
    _, hits = record(tmp_path / "out.trace", probes, "--remote", f"127.0.0.1:{stub.port}",
                     "--timeout", 120)
    expected = printed(stub.stdout)
    for line in expected:
        if line[0] == "members":
            line[-1] = "<unavailable>"  # a thread-local variable
    assert hits == expected
