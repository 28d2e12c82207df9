"""Sizes mean what they do on hardware, and a full buffer keeps the newest trace."""

PAGE, MOST = 4096, 64 << 20


def test_sizes_are_rounded_and_reported(debug, program, recorder, trace_format):
    gdb = debug([program("flow.c"), "calls"], recorder)
    for asked, given in [(1, PAGE), (PAGE, PAGE), (PAGE + 1, 2 * PAGE), (3 * PAGE, 4 * PAGE),
                         (1 << 20, 1 << 20), (MOST + 1, MOST), ("unlimited", MOST)]:
        gdb.record(trace_format, asked)
        assert gdb.buffer_size() == given
        gdb.run("record stop")


def test_wrapped_buffer(debug, debug_natively, program, recorder, trace_format):
    rounds = 1700 if recorder == "step" else 1000000
    argv = [program("flow.c"), "many_branches", rounds]
    gdb, native = debug(argv, recorder), debug_natively(argv)
    gdb.record(trace_format, PAGE)
    gdb.assert_keeps_the_newest(native)


def test_a_larger_buffer_holds_more(debug, program, trace_format):
    def length(size):
        gdb = debug([program("flow.c"), "many_branches", 1000000], "translate")
        gdb.record(trace_format, size)
        gdb.run_to("done")
        return len(gdb.history())
    assert length(8 * PAGE) > 4 * length(PAGE)
