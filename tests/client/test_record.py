"""tracectl record: what it keeps, how it ends, and what it leaves of the program."""

import os
import pty
import re
import shutil
import signal
import subprocess

import pytest

from harness import TIMEOUT, line_in, wait_for
from harness.pmu import Machine
from harness.tracectl import TRACECTL, addresses, entries, manifest, tracectl, tree_under


def line_with(comment):
    return f"recorded.c:{line_in('recorded.c', comment)}"


def functions(folder, *options):
    return [entry.get("function", entry["type"]) for entry in entries(folder, *options)]


def test_program_keeps_its_streams_status_and_group(recorded, folder):
    done = tracectl("record", "-o", folder, "--", recorded, "echo", input="42\n", status=42)
    assert done.stdout == "42\n1\n"
    assert done.stderr == f"tracectl: the recording is in {folder}\n"
    assert tracectl("log", folder).stdout.endswith("exited with status 42\n")
    assert functions(folder)[-1] in ("_exit", "_Exit")


def test_crash_report(recorded, folder):
    report = tracectl("record", "-o", folder, recorded, "fault", status=139).stderr
    assert re.search(rf"SIGSEGV.* address 0x0 .* in store at {line_with('the fault')}\n", report)
    assert f"  fault at {line_with('its caller')}\n" in report
    assert re.search(r" first at recorded.c:\d+", report)


def test_failed_assertion_is_traced_to_its_line(recorded, folder):
    report = tracectl("record", "-o", folder, recorded, "assertion", status=134).stderr
    assert "SIGABRT" in report and f"  assertion at {line_with('the assertion')}\n" in report


def test_stack_overflow_keeps_lines_short(recorded, folder):
    report = tracectl("record", "-o", folder, recorded, "overflow", status=139).stderr
    assert re.search(r"\[\d+ more frames of recursion\]", report) and report.count("\n") < 30
    listing = tracectl("log", folder).stdout
    assert re.search(r"\[depth \d+\] bottomless", listing)
    assert max(map(len, listing.splitlines())) < 200


def test_threads_that_exited_are_kept(record, recorded, trace_format):
    folder = record("--format", trace_format, recorded, "threads")
    leader, *workers = manifest(folder)["threads"]
    assert [worker["name"] for worker in workers] == ['wo"rk\\x1ber'] * 2
    for worker in workers:
        seen = functions(folder, "--thread", worker["tid"])
        assert "second" in seen and "first" not in seen and "gap" not in seen
    assert "first" in functions(folder, "--thread", leader["tid"])
    assert "\x1b" not in tracectl("log", folder).stdout
    assert str(leader["tid"]) in tracectl("log", folder, "--thread", 1, status=2).stderr


def test_crash_after_the_leader_has_exited(recorded, folder):
    report = tracectl("record", "-o", folder, recorded, "leader_exits", status=139).stderr
    assert f"in store at {line_with('the fault')}" in report
    assert "gap" not in functions(folder)


@pytest.mark.parametrize("case", ["exec", "exec_in_thread"])
def test_exec_is_followed(program, recorded, folder, case, trace_format):
    other = program("flow.c", "-static")
    done = tracectl("record", "-o", folder, "--format", trace_format,
                    recorded, case, other, "calls")
    assert done.stdout.startswith("calls: ")
    seen = [entry.get("program") or entry.get("function", "gap") for entry in entries(folder)]
    assert seen.index(case) < seen.index(str(other)) < seen.index("middle")
    assert "third" in seen and "gap" not in seen


def test_exec_of_a_32_bit_program(program, recorded, folder, trace_format):
    other = program("freestanding.c", "-m32", "-nostdlib", "-static", "-Wl,-e,start")
    tracectl("record", "-o", folder, "--format", trace_format, recorded, "exec", other, status=132)
    seen = functions(folder)
    assert seen[seen.index("exec", seen.index("third")) + 1:] == [
        "start", "begin", *["fibonacci"] * 25, "done"]


def test_forked_child_runs_free(recorded, folder):
    done = tracectl("record", "-o", folder, "--until", "first", recorded, "forked")
    assert done.stdout == f"forked: {7 << 8}\n"
    assert manifest(folder)["ending"]["kind"] == "exit"


def test_generated_code_is_kept_as_it_ran(recorded, folder, trace_format):
    tracectl("record", "-o", folder, "--format", trace_format, recorded, "generated", 3)
    listed = entries(folder, "--instructions")
    assert [entry["text"] for entry in listed if entry["module"] is None] == [
        "nop", "ret", "nop", "nop", "ret", "nop", "nop", "nop", "ret"]


def test_code_in_a_vast_reserve_is_kept(recorded, folder):
    tracectl("record", "-o", folder, recorded, "sparse", 64)
    listed = entries(folder, "--instructions")
    assert [entry["text"] for entry in listed if entry["module"] is None] == ["ret"] * 3


def test_a_signal_between_pieces_is_no_gap(in_pieces, recorded, folder, trace_format):
    tracectl("record", "-o", folder, "--format", trace_format,
             *in_pieces(recorded, "signal_between"))
    seen = functions(folder)
    assert seen.count("second") == 5 and "gap" not in seen


def test_a_loss_between_pieces_is_a_gap(in_pieces, recorded, folder):
    tracectl("record", "-o", folder, "--buffer-size=4K", "--until=third",
             *in_pieces(recorded, "silent_stretch"))
    assert [name for name in functions(folder) if name in ("first", "second", "gap", "third")] == [
        "first", "gap", "third"]


@pytest.mark.parametrize("case", ["threads", "exec", "exec_in_thread"])
def test_pieces_hold_what_the_stubs_histories_do(in_pieces, recorded, folder, tmp_path, case):
    argv = [recorded, case, recorded, "tree"]
    tracectl("record", "-o", folder, *in_pieces(*argv))
    tracectl("record", "-o", tmp_path / "kept", *argv)
    shown = {"first", "second", "third", "exec", "tree", "gap"}
    assert sorted(name for name in functions(folder) if name in shown) == sorted(
        name for name in functions(tmp_path / "kept") if name in shown)


def test_a_thread_with_no_trace_is_not_said_to_be_killed(lying_stub, recorded, folder):
    tracectl("record", "-o", folder, "--remote",
             lying_stub("qXfer:history:read:2:", "E.no history", recorded, "threads"))
    assert [entry["reason"] for entry in entries(folder) if entry["type"] == "gap"] == [
        "the thread was not recorded from here on"]


@pytest.mark.parametrize("is_in_pieces", [False, True])
def test_old_pieces_are_dropped(in_pieces, recorded, folder, is_in_pieces):
    argv = [recorded, "generated", 300]
    tracectl("record", "-o", folder, "--buffer-size=4K",
             *(in_pieces(*argv) if is_in_pieces else argv))
    traces = list(folder.glob("traces/*.pt"))
    assert sum(path.stat().st_size for path in traces) <= 2 * 4096
    assert len(list(folder.glob("memory/*"))) <= len(traces) < 300
    assert None not in addresses(folder)


def test_the_description_stays_within_its_limit(in_pieces, recorded, folder):
    tracectl("record", "-o", folder, "--size-limit=64K", *in_pieces(recorded, "generated", 300))
    assert (folder / "recording.json").stat().st_size <= 64 << 10
    assert None not in addresses(folder)


def test_unloaded_libraries_and_until_in_one(program, folder, tmp_path):
    plugins = [shutil.copy(program("plugin.c", "-shared", f"-DANSWER={n}"), tmp_path / f"{n}.so")
               for n in (1, 2)]
    argv = [program("changing_code.c"), "reloaded_library", *plugins]
    tracectl("record", "-o", folder, *argv)
    assert tracectl("record", "-o", tmp_path / "until", "--until", "answer", *argv).stdout
    for plugin in plugins:
        plugin.unlink()
    moved = folder.rename(tmp_path / "moved")
    assert [(entry["module"], entry["text"]) for entry in entries(moved, "--instructions")
            if entry["function"] == "answer" and entry["offset"] == 0] == [
        ("1.so", "mov $0x1, %eax"), ("2.so", "mov $0x2, %eax")]
    assert "in answer at plugin.c" in tracectl("log", "-n1", tmp_path / "until").stdout


def test_separate_debug_file(recorded, folder, tmp_path):
    stripped, debug = tmp_path / "stripped", tmp_path / "symbols/stripped.debug"
    debug.parent.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", recorded, debug], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", recorded, stripped],
                   check=True)
    tracectl("record", "-o", folder, "--debug-dir", debug.parent, stripped, "tree")
    debug.unlink()
    assert "inlined:inlined" in tree_under(folder, "tree")


def test_until_in_another_thread_lets_the_program_finish(recorded, folder):
    done = tracectl("record", "-o", folder, "--until", "second", recorded, "threads")
    assert done.stdout == "threads: 3\n"
    ending = manifest(folder)["ending"]
    assert ending["kind"] == "until" and ending["tid"] != manifest(folder)["pid"]
    assert "first" not in functions(folder)


def test_until_a_function_that_is_not_there(recorded, folder):
    done = tracectl("record", "-o", folder, "--until=secnod", recorded, "tree")
    assert "secnod was never found" in done.stderr  # a warning, as this program can call exec


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("send", [os.kill, os.killpg])
def test_interrupt_saves_and_reaches_the_program(spawn, recorded, folder, number, send):
    recorder = spawn(TRACECTL, "record", "-o", folder, recorded, "waiting")
    recorder.expect("ready")
    send(recorder.pid, number)
    assert recorder.wait() == 128 + number
    assert manifest(folder)["ending"]["kind"] == "interrupt"
    assert "waiting" in functions(folder)


def test_program_has_the_terminal(recorded, folder):
    ours, theirs = pty.openpty()
    recorder = subprocess.Popen(
        ["setsid", "-wc", TRACECTL, "record", "-o", folder, recorded, "waiting"],
        stdin=theirs, stdout=theirs, stderr=theirs)
    os.close(theirs)
    with open(ours, "r+b", buffering=0) as terminal:  # the hang-up ends a job that is left
        terminal.write(b"\n")
        seen = b""
        while seen.count(b"ready") < 2:
            seen += terminal.read(100)
        terminal.write(b"\3")
        assert recorder.wait(TIMEOUT) == 130
    assert "first" in functions(folder)


def attach(spawn, recorded, folder, prepare=None):
    """Returns once a call of first() has been recorded."""
    process = spawn(recorded, "waiting")
    process.expect("ready")
    if prepare:
        prepare()
    recorder = spawn(TRACECTL, "record", "-o", folder, "--attach", process.pid)
    wait_for(lambda: "TracerPid:\t0" not in process.proc("status"), "the stub")
    process.send("x")
    process.expect("ready\nready")
    return process, recorder


def test_attach_and_leave(spawn, recorded, folder):
    process, recorder = attach(spawn, recorded, folder)
    recorder.popen.send_signal(signal.SIGINT)
    assert recorder.wait() == 0
    process.send(".")
    assert process.wait() == 0 and process.stdout.endswith("waiting: 3\n")
    calls = entries(folder)
    assert [(call["function"], call["kind"]) for call in calls if call["depth"] == 0] == [
        ("waiting", "running")]
    assert [call["depth"] for call in calls if call["function"] == "first"] == [1]


@pytest.mark.parametrize("when", ["before", "after"])
def test_attach_to_a_deleted_program(spawn, recorded, folder, tmp_path, when):
    gone = shutil.copy(recorded, tmp_path / "gone")
    process, recorder = attach(spawn, gone, folder, gone.unlink if when == "before" else None)
    gone.unlink(missing_ok=True)
    process.send(".")
    assert recorder.wait() == 0
    assert "second" in functions(folder)


def test_a_kill_from_outside_loses_nothing(spawn, recorded, folder):
    process, recorder = attach(spawn, recorded, folder)
    process.popen.kill()
    assert recorder.wait() == 137
    assert "first" in functions(folder) and "gap" not in functions(folder)


def test_a_program_that_kills_itself(recorded, folder):
    assert "SIGKILL" in tracectl("record", "-o", folder, recorded, "killed", status=137).stderr
    assert "first" in functions(folder) and "gap" not in functions(folder)


@pytest.mark.parametrize("stub_has_it", [True, False])
def test_remote(start_stub, recorded, folder, stub_has_it):
    argv = [recorded, "fault"]
    stub = start_stub(*argv) if stub_has_it else start_stub(options=["--multi"])
    done = tracectl("record", "-o", folder, "--remote", f"127.0.0.1:{stub.port}",
                    *([] if stub_has_it else argv), status=139)
    assert f"in store at {line_with('the fault')}" in done.stderr


def test_hardware_recorder_on_the_model(closing, recorded, folder, tmp_path, trace_format):
    stub = closing(Machine(tmp_path).start_stub(recorded, "generated", 2,
                                                options=["--recorder=hardware"]))
    tracectl("record", "-o", folder, "--remote", f"127.0.0.1:{stub.port}", "--format", trace_format)
    assert [entry.get("text", "gap") for entry in entries(folder, "--instructions")
            if not entry.get("module")] == ["nop", "ret", "nop", "nop", "ret"]


@pytest.mark.parametrize("prefix, answer, complaint", [
    ("qSupported", "PacketSize=1000", "lacks qXfer:btrace:read"),
    ("Qbtrace:", "E.no recorder here", "no recorder here"),
    ("vCont", "T05thread:junk;", "no answer"),
    ("qXfer:features", "l<target><architecture>vax</architecture></target>", "vax"),
    ("qXfer:btrace:read", "l<btrace><pt><raw>02zz</raw></pt></btrace>", "not in hex"),
    ("qXfer:btrace:read", "l<btrace><pt><raw>028</raw></pt></btrace>", "half a byte"),
    ("qXfer:btrace:read", "l<btrace><block begin='1' end='2'/></btrace>", "wrong format"),
    ("qXfer:btrace:read", "l<btrace><pt>", "XML"),
    ("qXfer:btrace:read", "E.the buffer is gone", "the buffer is gone"),
    ("qXfer:btrace:read", "quit", "closed"),
    ("qSupported", "hang", "did not answer"),
])
def test_stub_that_lies(lying_stub, program, folder, prefix, answer, complaint):
    remote = lying_stub(prefix, answer, program("bare.S", "-static", "-nostdlib"))
    done = tracectl("record", "-o", folder, "--remote", remote,
                    *(["--timeout=1"] if answer == "hang" else []), status=2)
    assert complaint in done.stderr
    assert list(folder.parent.iterdir()) == []


def test_folder_is_private_and_replaces_nothing(program, tmp_path):
    bare = program("bare.S", "-static", "-nostdlib")
    for _ in range(2):
        tracectl("record", bare, cwd=tmp_path, umask=0)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["bare-2.trace", "bare.trace"]
    assert all(path.stat().st_mode & 0o077 == 0 for path in tmp_path.rglob("*"))
    before = manifest(tmp_path / "bare.trace")
    done = tracectl("record", "-o", "bare.trace", "echo", "ran", cwd=tmp_path, status=2)
    assert "already exists" in done.stderr and not done.stdout
    assert manifest(tmp_path / "bare.trace") == before


@pytest.mark.parametrize("arguments, status, complaint", [
    (["no-such-program"], 127, "cannot run no-such-program: No such file"),
    (["/etc/passwd"], 126, "Permission denied"),
    (["--buffer-size=4X", "true"], 2, "--buffer-size"),
    (["--format=lbr", "true"], 2, "pt or bts"),
    (["--recorder=magic", "true"], 2, "magic"),
    (["--attach=2147483647"], 2, "2147483647"),
    ([], 2, "give a program"),
])
def test_refusals_leave_nothing(folder, arguments, status, complaint):
    assert complaint in tracectl("record", "-o", folder, *arguments, status=status).stderr
    assert list(folder.parent.iterdir()) == []


def test_a_pool_of_threads_keeps_names_and_hits(program, folder):
    tracectl("record", "-o", folder, "--probe=step number", program("sized.c", "-static"),
             "threads_at_once", 40)
    _, *workers = manifest(folder)["threads"]
    numbers = {hit["tid"]: hit["values"]["number"] for hit in entries(folder, "--probes")}
    assert sorted(numbers.values()) == list(range(40))
    assert {worker["tid"]: (worker["name"], worker["cut_short"]) for worker in workers} == {
        tid: (f"worker {number}", False) for tid, number in numbers.items()}


@pytest.mark.skipif(not shutil.which("dwz"), reason="dwz is not installed")
def test_supplement_is_sought_from_the_debug_file(recorded, folder, tmp_path):
    stripped, debug = tmp_path / "stripped", tmp_path / ".debug/stripped.debug"
    debug.parent.mkdir()
    subprocess.run(["objcopy", "--only-keep-debug", recorded, debug], check=True)
    twin = shutil.copy(debug, debug.with_name("twin"))
    subprocess.run(["dwz", "-r", "-m", debug.with_name("common"), debug, twin], check=True)
    subprocess.run(["objcopy", "-S", f"--add-gnu-debuglink={debug}", recorded, stripped],
                   check=True)
    tracectl("record", "-o", folder, stripped, "tree")
    shutil.rmtree(debug.parent)
    assert "inlined:inlined" in tree_under(folder, "tree")


@pytest.mark.parametrize("flags", [[], ["-gsplit-dwarf"]])
def test_cold_parts_of_functions_with_one_name(folder, tmp_path, flags):
    for name in "ab":
        (tmp_path / f"{name}.c").write_text(f"""
            __attribute__((cold, noipa)) static void rare_{name}(void) {{}}
            static inline void inner(int n) {{ if (n) {{ rare_{name}(); rare_{name}(); }} }}
            __attribute__((noipa)) static int work(int n) {{ inner(n); return n; }}
            int {name}(int n) {{ return work(n) + 1; }}""")
    (tmp_path / "main.c").write_text("int a(int), b(int); int main() { return a(1) - b(1); }")
    subprocess.run(["gcc", "-g", "-O2", "-static", *flags, "a.c", "b.c", "main.c"], cwd=tmp_path,
                   check=True)
    assert (tmp_path / "a.out").read_bytes().count(b"work.cold")
    tracectl("record", "-o", folder, tmp_path / "a.out")
    assert tree_under(folder, "main", "a", "b", "work", "rare_a", "rare_b") == [
        line for name in "ab" for line in (name, " work", *[f"  rare_{name}"] * 2)]
    assert "inner" in functions(folder)


def test_a_program_in_this_folder_needs_its_path(tmp_path):
    (tmp_path / "my-test").symlink_to("/bin/true")
    assert "write ./my-test" in tracectl("record", "my-test", status=127, cwd=tmp_path).stderr
