"""The debugger's everyday work, while it records."""

import re

import pytest


@pytest.fixture
def argv(program):
    return [program("flow.c"), "calls"]


@pytest.fixture
def path(oracle, argv):
    return oracle(argv)


@pytest.fixture
def gdb(debug, argv, recorder, trace_format):
    gdb = debug(argv, recorder)
    gdb.record(trace_format)
    return gdb


def visits(path, address):
    return [index for index, visited in enumerate(path) if visited == address]


def test_reads_after_each_step(gdb, path):
    for count in range(1, 41):
        gdb.run("stepi")
        gdb.assert_history(path[:count])
        assert gdb.pc == path[count]


def test_reads_at_each_breakpoint(gdb, path):
    gdb.run("break *leaf")
    for index in visits(path, gdb.address("leaf")):
        gdb.run("continue")
        gdb.assert_history(path[:index])
    gdb.run("maintenance btrace clear")
    gdb.assert_history(path[:index])


def test_breakpoint_in_code_that_has_run(gdb, path):
    gdb.run("break *middle", "ignore $bpnum 3", "continue", "delete")
    here = visits(path, gdb.address("middle"))[3]
    inside = visits(path[here:], gdb.address("leaf"))[0] + here + 1
    gdb.run(f"break *{path[inside]}", "continue")
    gdb.assert_history(path[:inside])
    gdb.run("delete")
    gdb.run_to("done")
    gdb.assert_history(path)


@pytest.mark.parametrize("kind", ["break", "hbreak"])
def test_condition(gdb, path, kind):
    gdb.run(f"{kind} *middle if $rdi == 5", "continue")
    gdb.assert_history(path[:visits(path, gdb.address("middle"))[5]])


def test_watchpoint(gdb, path):
    gdb.run("watch total", "continue", "continue")
    history = gdb.history()
    assert history + [gdb.pc] == path[:len(history) + 1]
    assert "<total>" in gdb.run(f"x/i {history[-1]}")


def test_watchpoint_on_the_target_of_a_branch(debug, program, oracle, recorder):
    argv = [program("branches.c"), "watched_targets"]
    gdb = debug(argv, recorder)
    gdb.record("pt")
    gdb.run("awatch target[0]", "break *done")
    for mnemonic in "mov", "call", "mov", "ret":
        gdb.run("continue")
        assert f"\t{mnemonic}" in gdb.run(f"x/i {gdb.history()[-1]}")
    gdb.run("continue")
    gdb.assert_history(oracle(argv))


def test_finish_next_and_step(gdb, path, argv, assert_native_result):
    gdb.run_to("middle")
    for command in ["finish", "next", "next", "step", "step", "next", "until"]:
        gdb.run(command)
        history = gdb.history()
        gdb.assert_same_path(history + [gdb.pc], path[:len(history) + 1])
    assert_native_result(gdb, argv)


@pytest.mark.parametrize("command", ["jump *leaf", "set $pc = leaf"])
def test_moved_pc(gdb, path, command):
    gdb.run_to("middle")
    before = gdb.history()
    gdb.run("set $rdi = 0", "tbreak *(*(void **)$sp)", command)
    if command.startswith("set"):
        gdb.run("continue")
    start = path.index(gdb.address("leaf"))
    body = gdb.addresses_in("leaf")
    end = next(i for i in range(start, len(path)) if path[i] not in body)
    gdb.assert_history(before + path[start:end])


def test_inferior_call(gdb, path, argv, assert_native_result):
    gdb.run_to("middle")
    before = gdb.history()
    assert gdb.value("leaf(7)") == 22
    called = gdb.history()[len(before):]
    assert called[0] == gdb.address("leaf") and "ret" in gdb.run(f"x/i {called[-1]}")
    gdb.run_to("done")
    gdb.assert_history(before + called + path[len(before):])
    assert_native_result(gdb, argv)


def test_register_writes(gdb):
    gdb.run_to("middle")
    gdb.run_to("leaf")
    gdb.run("set $rdi = 9", "set $r11 = 0x1122334455667788", "finish")
    assert (gdb.value("$rax"), gdb.value("$r11")) == (28, 0x1122334455667788)
    gdb.assert_possible_path(gdb.history())


def test_registers_are_the_programs(gdb, debug_natively, argv):
    def registers(debugger):
        debugger.run("break *leaf", "ignore $bpnum 6", "continue")
        names = "rax rbx rcx rdx rsi rdi rbp rsp r8 r9 r10 r12 r13 r14 r15 rip gs_base".split()
        return {name: debugger.value(f"(long)${name}") for name in names}
    assert registers(gdb) == registers(debug_natively(argv))


def test_write_to_code_that_has_run(gdb):
    gdb.run_to("leaf")
    gdb.run("finish", "set {char[6]} leaf = {0xb8, 99, 0, 0, 0, 0xc3}")
    gdb.run_to("leaf")
    gdb.run("finish")
    assert gdb.value("$rax") == 99


def test_stop_and_start_again(gdb, path, trace_format, argv, assert_native_result):
    gdb.run_to("middle")
    gdb.run("record stop")
    gdb.run_to("leaf")
    gdb.record(trace_format)
    gdb.run_to("done")
    gdb.assert_history(path[path.index(gdb.address("leaf")):])
    gdb.run("record stop")
    assert_native_result(gdb, argv)


def test_reverse_execution(gdb, path, argv, assert_native_result):
    gdb.run_to("done")
    for address in reversed(path[-20:]):
        gdb.run("reverse-stepi")
        assert gdb.pc == address
    gdb.run("break *middle", "reverse-continue")
    assert gdb.pc == gdb.address("middle")
    gdb.run("delete", "reverse-finish", "reverse-next")
    assert "calls" in gdb.run("frame")
    gdb.run("reverse-continue")
    assert gdb.pc == path[0]
    gdb.run("record goto end")
    assert_native_result(gdb, argv)


def test_call_history(gdb):
    gdb.run_to("done")
    names = gdb.functions()
    assert (names.count("leaf"), names.count("middle")) == (16, 24)


def test_status(gdb, recorder, trace_format):
    gdb.run_to("done")
    lines = [re.findall(r"\w+", line) for line in gdb.run("monitor trace status").splitlines()]
    assert sum(recorder in words and trace_format in words for words in lines) == 1


def test_catch_syscall(debug, program, oracle, recorder, trace_format):
    argv = [program("flow.c"), "library_calls"]
    gdb = debug(argv, recorder)
    gdb.record(trace_format)
    gdb.run("catch syscall getppid")
    for _ in ("entry", "return"):
        gdb.run("continue")
        assert "getppid" in gdb.run("info symbol $pc")
    gdb.run_to("done")
    gdb.assert_history(oracle(argv))


def test_reconnecting_keeps_the_recording(start_stub, start_gdb, argv, recorder, trace_format):
    stub = start_stub(*argv, options=[f"--recorder={recorder}"])
    first, second = start_gdb(argv[0]), start_gdb(argv[0])
    first.connect(stub)
    first.run_to("begin")
    first.record(trace_format)
    first.run_to("middle")
    history = first.history()
    first.run("disconnect")
    second.connect(stub)
    second.assert_history(history)
