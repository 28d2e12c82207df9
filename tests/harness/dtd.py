"""Validates an XML reply with libxml2."""

import subprocess

from harness import SOURCE, TIMEOUT


def assert_valid(document, root, holding):
    dtd = SOURCE / "protocol" / "dtd" / f"{root}.dtd"
    done = subprocess.run(["xmllint", "--nonet", "--dtdvalid", dtd, "--xpath",
                           f"count(/{root}/{holding}) > 0", "-"],
                          input=document, capture_output=True, timeout=TIMEOUT)
    assert (done.returncode, done.stdout.strip()) == (0, b"true"), (done.stderr, document[:2000])
