"""A program never runs a stale copy of its code."""

import pytest


@pytest.mark.parametrize("case", ["write_xor_execute", "writable_code", "doubly_mapped",
                                  "made_writable_later", "moved_over", "same_block",
                                  "written_by_pwrite", "written_after_seek", "patches_itself",
                                  "patches_its_alias", "writes_its_own_end"])
def test_generated_code(check_recording, program, recorder, trace_format, case):
    check_recording([program("changing_code.c"), case], recorder, trace_format)


def test_library_address_is_reused(check_recording, program, recorder):
    libraries = [program("plugin.c", "-shared", "-fPIC", f"-DANSWER={n}") for n in (1, 2)]
    check_recording([program("changing_code.c"), "reloaded_library", *libraries], recorder, "pt",
                    exact=False)


def test_threads_reuse_each_others_addresses(check_recording, program):
    check_recording([program("changing_code.c"), "threads_reuse_addresses"], "translate", "pt",
                    exact=False)


def test_full_cache_is_recycled(debug, program, assert_native_result):
    argv = [program("changing_code.c"), "overflows_the_cache"]
    gdb = debug(argv, "translate")
    gdb.run("monitor set debug 1")
    gdb.record("pt")
    gdb.run_to("done")
    gdb.stub.expect("translator: the cache is full", "stderr")
    history = gdb.history()
    assert history[0] == gdb.address("begin") and None not in history
    assert history.count(0x20000000) == 3000
    assert_native_result(gdb, argv)
