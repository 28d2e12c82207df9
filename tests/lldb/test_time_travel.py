"""Going back in time with LLDB."""

from harness.tracectl import TRACECTL, tracectl


def test_continuing_in_reverse(start_lldb, start_stub, program):
    path, lldb = program("travel.c", "-lm"), start_lldb()
    lldb.run(f"target create {path}")
    lldb.connect(start_stub(path, "spin_locks", options=["--time-travel"]))
    lldb.run_to("done")
    lldb.run("breakpoint set --name note")
    for before in 5, 4:
        assert "note" in lldb.run("process continue --reverse", "frame info")
        assert lldb.value("flag") == before
    lldb.run("breakpoint delete --force", "watchpoint set variable flag",
             "process continue --reverse")
    assert lldb.value("flag") == 3
    lldb.run("watchpoint delete --force")
    assert "history boundary" in lldb.run("process continue --reverse", "thread list")
    assert lldb.value("flag") == 0
    lldb.run("process continue --forward")
    assert lldb.value("flag") == 6
    assert lldb.value("plus_one(flag)") == 7
    lldb.run("breakpoint set --name note", "process continue --reverse")
    assert lldb.value("plus_one(flag)") == 6


def test_a_saved_history(start_lldb, spawn, program, tmp_path):
    path, lldb = program("replayed.c", "-O0"), start_lldb()
    tracectl("record", "--time-travel", "-o", tmp_path / "out", path, "crashes", status=139)
    server = spawn(TRACECTL, "debug", "--listen", "127.0.0.1:0", tmp_path / "out")
    port = server.expect(r"Listening on port (\d+)\n", "stderr")[1]
    lldb.run(f"target create {path}", f"gdb-remote 127.0.0.1:{port}")
    assert lldb.value("queue->count") == 2
    lldb.run("process handle SIGSEGV -p false", "breakpoint set --name pop_by_jump",
             "process continue --reverse")
    assert lldb.value("queue->count") == 3
