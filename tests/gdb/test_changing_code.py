"""A program never runs a stale copy of its code."""

import pytest


@pytest.mark.parametrize("case", ["write_xor_execute", "writable_code", "doubly_mapped",
                                  "made_writable_later", "moved_over", "same_block"])
def test_generated_code(check_recording, program, recorder, trace_format, case):
    check_recording([program("changing_code.c"), case], recorder, trace_format)


def test_library_address_is_reused(check_recording, program, recorder):
    libraries = [program("plugin.c", "-shared", "-fPIC", f"-DANSWER={n}") for n in (1, 2)]
    check_recording([program("changing_code.c"), "reloaded_library", *libraries], recorder, "pt",
                    exact=False)
