"""Getting past breakpoints that the client need not hear of."""

import pytest

KINDS = ["relative", "conditional", "jump", "call", "indirect", "repeat", "flags", "return"]


@pytest.mark.parametrize("case, places, hits", [("every_kind", KINDS, 20), ("fault", ["fault"], 20),
                                                ("threads", ["thread"], 800)])
def test_each_pass_counts_once(debug, program, assert_native_result, case, places, hits):
    argv = [program("passing.c"), case]
    gdb = debug(argv)
    gdb.run("set dprintf-style agent",
            *(f'dprintf *at_{place},"<{place}>"' for place in places))
    gdb.run_to("done")
    printed = gdb.stub.stdout
    assert [printed.count(f"<{place}>") for place in places] == [hits] * len(places)
    assert gdb.finish_program() == 0

    gdb = debug(argv)
    gdb.run(*(f"break *at_{place} if $sp == 0" for place in places))
    gdb.run_to("done")
    assert_native_result(gdb, argv)


def test_a_false_condition_costs_one_stop(debug, program):
    gdb = debug([program("passing.c"), "every_kind"])
    gdb.run("break *at_relative if $rdx == 1", "monitor set debug 1", "continue")
    assert gdb.value("$edx") == 1
    assert 20 <= gdb.stub.stderr.count("wait status") <= 25
