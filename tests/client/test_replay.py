"""tracectl record --time-travel, and what can be asked of such a recording afterwards."""

import os
import re
import shutil
import signal
import subprocess

import pytest

from harness import BUILD, SOURCE, TIMEOUT
from harness.debug import answers, ask_gdb, batch, functions_in
from harness.process import wait_for
from harness.remote import Remote
from harness.tracectl import TRACECTL, addresses, entries, manifest, tracectl

CRASHED, ABORTED = 128 + signal.SIGSEGV, 128 + signal.SIGABRT
NOBODY = 65534
TO_THE_CAUSE = "watch -l queue->head", "reverse-continue", "backtrace"


def line_of(marker):
    lines = (SOURCE / "tests/programs/replayed.c").read_text().splitlines()
    return next(number for number, line in enumerate(lines, 1) if f"/* {marker} */" in line)


def travel(folder, *arguments, status=CRASHED, **options):
    return tracectl("record", "--time-travel", "-o", folder, *arguments, status=status, **options)


def pushed(folder):
    return [str(hit["values"]["value"]) for hit in entries(folder, "--probe", "push value")]


@pytest.fixture
def replayed(program):
    return program("replayed.c", "-O0")


@pytest.fixture
def crash(record, replayed):
    return record("--time-travel", replayed, "crashes", status=CRASHED)


def test_the_summary_and_the_warning_of_secrets(replayed, folder):
    done = travel(folder, replayed, "crashes")
    assert f"in pop at replayed.c:{line_of('crash')}" in done.stderr
    assert "pthread_join" in done.stderr and "gap" not in done.stderr
    assert "holds the program's memory, environment and input" in done.stderr
    assert tracectl("report", folder).stdout in done.stderr
    assert pushed(folder) == done.stdout.split()


def test_gdb_goes_back_from_the_fault_to_its_cause(crash):
    here, _, stop, cause, _, again, address = ask_gdb(
        crash, "backtrace", *TO_THE_CAUSE, "delete", "continue",
        "print $_siginfo._sifields._sigfault.si_addr")
    assert functions_in(here)[:2] == ["pop", "crashes"]
    assert "New value = (struct node *) 0x" in stop
    assert functions_in(cause)[0] == "spoil" and f"replayed.c:{line_of('spoil')}" in cause
    assert '"spoiler" hit' in stop and "(spoiler):" in tracectl("log", "--last=1", crash).stdout
    assert "SIGSEGV" in again and address.endswith("0x8")


def test_calls_moments_and_the_ends_of_the_history(crash):
    *_, called, count, moment, _, start, end, beyond = ask_gdb(
        crash, "break pop_by_jump", "reverse-continue", "delete", "print pop() == drawn",
        "print queue->count", "monitor when", "reverse-stepi", "reverse-continue", "continue",
        "continue")
    assert called.endswith("= 1") and count.endswith("= 2")
    assert "No more reverse-execution history" in start and "SIGSEGV" in end
    assert "No more reverse-execution history" in beyond
    *_, frame, count = ask_gdb(crash, f"monitor goto {moment}", "maintenance flush register-cache",
                               "maintenance flush dcache", "frame", "print queue->count")
    assert "pop_by_jump" in frame and count.endswith("= 3")


@pytest.mark.parametrize("case, status, function, afterwards", [
    ("asserts", ABORTED, "asserts", "SIGABRT"), ("handles_crash", 3, "pop", "No more reverse")])
def test_it_opens_at_a_fault_that_the_program_outlived(replayed, folder, case, status, function,
                                                       afterwards):
    travel(folder, replayed, case, status=status)
    here, count, later = ask_gdb(folder, "backtrace 2", "print queue->count", "continue")
    assert function in functions_in(here) and count.endswith("= 2") and afterwards in later
    last = [entries(folder, "--last=1", "--fold-system", *options)[0]["function"]
            for options in ([], ["--after-fault"])]
    assert last == (["pop", "_Exit"] if status == 3 else ["__assert_fail"] * 2)


def test_it_needs_nothing_but_the_recording(program, replayed, tmp_path):
    home = tmp_path / "a 'b\" $c"
    home.mkdir()
    shutil.copy(replayed, home / "prog ram")
    (home / "step.c").write_text("long library_step(long n) { return n + 1; }\n")
    subprocess.run(["gcc", "-g", "-shared", "-fPIC", "step.c", "-o", "lib<&>.so"], cwd=home,
                   check=True)
    travel(tmp_path / "out", "./prog ram", "calls_library", "./lib<&>.so", cwd=home)
    shutil.rmtree(home)
    moved = (tmp_path / "out").rename(home)
    *_, backtrace = ask_gdb(moved, "break library_step", "reverse-continue", "backtrace")
    assert "library_step (n=21)" in backtrace and "calls_library" in backtrace
    assert [hit["values"] for hit in entries(moved, "--probe", "library_step n")] == [
        {"n": 20}, {"n": 21}]


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can act as another user")
def test_another_user_sees_the_same_past(crash, closing):
    home = subprocess.check_output(["mktemp", "-d"], text=True).strip()
    try:
        shutil.copytree(crash, f"{home}/trace")
        for name in "tracectl", "tracestub":
            shutil.copy(BUILD / name, home)
        subprocess.run(["chown", "-R", str(NOBODY), home], check=True)
        listing = subprocess.check_output(
            [f"{home}/tracectl", "log", "--writes=queue->head", "trace"], cwd=home, user=NOBODY,
            env={}, text=True, timeout=TIMEOUT)
    finally:
        shutil.rmtree(home)
    assert listing == tracectl("log", "--writes=queue->head", crash).stdout != ""


def test_writes_have_their_threads_lines_and_values(crash):
    *_, first, second, third, popped, spoiled = entries(crash, "--writes", "queue->head")
    assert [(write["function"], write["line"]) for write in (first, third, spoiled)] == [
        ("push", line_of("push")), ("push", line_of("push")), ("spoil", line_of("spoil"))]
    assert (first["old"], second["old"], popped["new"]) == ("0x0", first["new"], second["new"])
    assert spoiled["new"] == "0x0" and spoiled["tid"] != first["tid"]
    assert re.fullmatch(rf"moment \d+  thread \d+  spoil at replayed.c:{line_of('spoil')}  "
                        r"0x\w+ -> 0x0\n",
                        tracectl("log", "--writes=queue->head", "--last=1", crash).stdout)
    assert entries(crash, "--writes=queue->head", "--thread", spoiled["tid"]) == [spoiled]
    assert entries(crash, "--writes=queue->head", "--before", popped["moment"])[-1] == third


def test_writes_by_the_kernel_by_address_and_through_a_local(replayed, folder):
    drawn = travel(folder, replayed, "asserts", status=ABORTED).stdout.split()
    assert [str(write["new"]) for write in entries(folder, "--writes=drawn")] == drawn
    address = ask_gdb(folder, "print/x (long)&queue->count")[0].split()[-1]
    by_address = entries(folder, f"--writes={address}:s32")
    assert [write["new"] for write in by_address][-4:] == [1, 2, 3, 2]
    assert entries(folder, "--writes=mine->count") == by_address


@pytest.mark.parametrize("option, complaint", [
    ("--writes=missing", "there is no global 'missing'"), ("--writes=12z", "not an address"),
    ("--writes=queue->head->next->value", "cannot be read"),
    ("--writes=_IO_2_1_stdout_", "can be watched"),
    ("--probe=missing", "no function 'missing'"), ("--probe=push missing", "no variable"),
    ("--before=999999999999", "the history has moments 0 to")])
def test_questions_that_have_no_answer(crash, option, complaint):
    assert complaint in tracectl("log", option, crash, status=2).stderr


@pytest.mark.parametrize("option", ["--writes=queue", "--probe=push", "--before=5"])
def test_a_branch_recording_cannot_be_asked_afterwards(record, replayed, option):
    plain = record(replayed, "crashes", status=CRASHED)
    assert "made with --time-travel" in tracectl("log", option, plain, status=2).stderr


def test_probes_with_conditions_returns_and_tail_calls(program, folder):
    drawn = travel(folder, program("replayed.c", "-O2"), "crashes").stdout.split()
    assert [hit["values"] for hit in entries(
        folder, "--probe=push value if queue->count == 1", "--probe=pop_by_jump%return $retval")
    ] == [{"value": int(drawn[1])}, {"$retval": int(drawn[2])}]
    listed = entries(folder, "--calls", "--fold-system", "--probe=push value")
    assert [listed[index - 1]["function"] for index, entry in enumerate(listed)
            if entry["type"] == "probe"] == ["push"] * 3


@pytest.mark.parametrize("case", ["system_calls", "compiles", "loads_library", "unknown_call",
                                  "instructions", "crashes"])
def test_a_replay_lists_the_instructions_that_a_branch_recording_has(program, tmp_path, case):
    def path(name, *options):
        tracectl("record", "-o", tmp_path / name, *options, "--", "setarch", "-R",
                 program("travel.c", "-lm"), case, status=CRASHED * (case == "crashes"))
        listed = addresses(tmp_path / name, "--around", case, "--module=travel*")
        return listed[listed[0] is None:]  # the exec

    assert None not in (recorded := path("branches")) and recorded
    assert path("replayed", "--time-travel") == recorded


@pytest.mark.parametrize("case", ["signals", "spin_locks", "races_with_kernel", "leader_exits",
                                  "shared_memory", "changing_file", "children", "reserves_much",
                                  "unforked_memory", "execs", "clocks"])
def test_whole_histories_replay_with_no_gap(program, folder, tmp_path, case):
    done = travel(folder, "--keep=all", program("travel.c", "-lm"), case, tmp_path / "file",
                  status=0)
    assert "warning" not in done.stderr
    listed = entries(folder, "--all", "--calls", "--fold-system", "--probe=note value")
    assert {entry["type"] for entry in listed} == {"call", "probe"}


def test_a_long_history_is_listed_from_its_end_unless_all_is_asked_for(replayed, folder):
    travel(folder, replayed, "runs_long")
    newest = tracectl("log", "--fold-system", folder)
    assert "push" not in newest.stdout and "--all replays the whole history" in newest.stderr
    whole = tracectl("log", "--fold-system", "--all", folder)
    assert "push" in whole.stdout and not whole.stderr
    assert '"push"' in tracectl("export", "--all", folder).stdout
    assert pushed(folder) == ["7"]


def test_only_the_process_that_failed_and_the_root_are_kept(replayed, folder):
    travel(folder, "--keep=failed", "sh", "-c",
           f"{replayed} has_avx; {replayed} crashes & {replayed} has_avx; wait", status=0)
    root, failed = manifest(folder)["processes"]
    assert "replay" in root and failed["command"][1] == "crashes"
    assert functions_in(ask_gdb(folder, *TO_THE_CAUSE)[-1])[0] == "spoil"
    assert entries(folder, "--pid", root["pid"], "--last=1")


def test_a_job_that_passes_leaves_nothing(replayed, folder):
    done = travel(folder, "--keep=failed", "sh", "-c", f"{replayed} has_avx; true", status=0)
    assert not folder.exists() and not done.stderr


def test_a_process_that_is_killed_keeps_its_history(spawn, replayed, folder):
    recorder = spawn(TRACECTL, "record", "--time-travel", "-o", folder, "sh", "-c",
                     f"echo $$; exec {replayed} crashes_on_input")
    os.kill(int(recorder.expect(r"(\d+)\nready")[1]), signal.SIGKILL)
    assert recorder.wait() == 128 + signal.SIGKILL
    *_, backtrace = ask_gdb(folder, "break begin", "reverse-continue", "backtrace")
    assert functions_in(backtrace)[0] == "begin"


@pytest.mark.parametrize("parting", ["crash", "interrupt"])
def test_attach(spawn, replayed, folder, parting):
    process = spawn(replayed, "crashes_on_input")
    process.expect("ready")
    recorder = spawn(TRACECTL, "record", "--time-travel", "-o", folder, "--attach", process.pid)
    wait_for(lambda: (folder / "recording.json").exists(), "the recording")
    process.send("x")
    process.expect("ready\nready")
    if parting == "interrupt":
        recorder.popen.send_signal(signal.SIGINT)
        assert recorder.wait() == 0
        assert process.proc(f"task/{process.pid}/children") == ""
    process.send(".")
    assert process.wait() == -signal.SIGSEGV
    if parting == "crash":
        assert recorder.wait() == CRASHED
    assert pushed(folder) == (process.stdout.split()[2:] if parting == "crash" else [])
    assert "puts" in [entry["function"] for entry in entries(folder)]


@pytest.mark.parametrize("stub_has_it", [False, True])
def test_remote(start_stub, replayed, folder, stub_has_it):
    argv = [replayed, "crashes"]
    stub = start_stub(*argv) if stub_has_it else start_stub(options=["--multi"])
    travel(folder, "--remote", f"127.0.0.1:{stub.port}", *([] if stub_has_it else argv))
    assert pushed(folder) == stub.stdout.split()


def test_until(replayed, folder):
    travel(folder, "--until=pop_by_jump", replayed, "crashes")
    assert ask_gdb(folder, "print queue->count")[0].endswith("= 3")


@pytest.mark.parametrize("case", ["leaks", "uses_freed"])
def test_a_history_outlasts_the_sanitizers(tmp_path, folder, case):
    source = tmp_path / "sanitized.c"
    source.write_text("#include <stdlib.h>\nint *volatile kept;\nint main(int argc, char **argv) {"
                      "for (int i = 0; i < 9; i++) kept = calloc(1, 4);"
                      "if (*argv[1] == 'l') return kept = 0, 0;"
                      "free(kept); return *kept; }\n")
    subprocess.run(["gcc", "-g", "-fsanitize=address", source, "-o", tmp_path / "it"], check=True)
    assert "Sanitizer" in travel(folder, tmp_path / "it", case, status=1).stderr
    assert entries(folder, "--after-fault" if case == "uses_freed" else "--all", "--writes=kept")


@pytest.mark.parametrize("options", [[], ["--time-travel=shuffle"]])
def test_repeat_keeps_the_first_run_that_fails(replayed, folder, tmp_path, options):
    done = tracectl("record", *options, "--repeat=9", "-o", folder, replayed, "fails_in_time",
                    tmp_path / "count", 4, status=CRASHED)
    assert (tmp_path / "count").read_text() == "...." and "signal" not in done.stdout
    assert "stopped at run 4 of 9" in done.stderr and "run 1 of" not in done.stderr
    assert manifest(folder)["processes"][0]["failure"] == "fault"


def test_repeat_passes_over_crashes_that_the_job_expects(replayed, folder, tmp_path):
    done = tracectl("record", "--repeat=9", "-o", folder, "sh", "-c",
                    f"{replayed} crashes; {replayed} fails_in_time {tmp_path}/count 3",
                    status=CRASHED)
    assert "stopped at run 3 of 9" in done.stderr and done.stderr.count("recording is in") == 1


def test_repeat_with_no_failure_shows_progress_on_a_terminal(folder):
    ours, theirs = os.openpty()
    subprocess.run([TRACECTL, "record", "--time-travel", "--repeat=3", "-o", folder, "true"],
                   stderr=theirs, check=True, timeout=TIMEOUT)
    shown = os.read(ours, 1000).decode()
    for fd in ours, theirs:
        os.close(fd)
    assert "run 1 of 3" in shown and "3 runs, and none failed" in shown and not folder.exists()


def test_ctrl_c_ends_repeat(spawn, folder):
    recorder = spawn(TRACECTL, "record", "--repeat=1000000", "-o", folder, "sh", "-c",
                     "trap '' INT; echo ran")
    recorder.expect("ran\nran\n")
    recorder.popen.send_signal(signal.SIGINT)
    recorder.wait()
    assert "stopped at run" in recorder.stderr


def test_shuffle_brings_out_a_race(program, folder):
    done = tracectl("record", "--time-travel=shuffle", "-o", folder, program("travel.c", "-lm"),
                    "brief_race")
    assert done.stdout == "brief_race: 1\n"


def test_newer_features_can_be_hidden(replayed, folder):
    if "avx" not in open("/proc/cpuinfo").read().split():
        pytest.skip("this CPU has no AVX to hide")
    assert travel(folder, "--cpu=x86-64-v2", replayed, "has_avx", status=0).stdout == "has_avx: 0\n"
    texts = [entry["text"] for entry in entries(folder, "--instructions")]
    assert "cpuid" in texts and not [text for text in texts if re.search("[yz]mm|^vmov", text)]


@pytest.mark.parametrize("options, complaint", [
    (["--cpu=x86-64"], "go with --time-travel"), (["--time-travel=fast"], "only =shuffle"),
    (["--time-travel", "--cpu=v9"], "--cpu takes"), (["--repeat=0"], "from 1 up"),
    (["--time-travel", "--probe=main"], "'tracectl log' afterwards"),
    (["--time-travel", "--memory=none"], "--memory is for branch recordings"),
    (["--time-travel", "--history-size=4K"], "from 1M up")])
def test_mistakes_in_options(folder, options, complaint):
    assert complaint in tracectl("record", "-o", folder, *options, "true", status=2).stderr


def test_listen_serves_one_gdb_after_another_and_nothing_but_the_history(spawn, crash, closing,
                                                                         tmp_path):
    server = spawn(TRACECTL, "debug", "--listen", "127.0.0.1:0", crash)
    port = int(server.expect(r"Listening on port (\d+)\n", "stderr")[1])
    remote = Remote(port)
    planted = str(tmp_path / "planted").encode().hex()
    for packet in f"vRun;{planted}", f"QTSave:{planted}", "qXfer:osdata:read::0,ff", "vAttach;1":
        assert remote.ask(packet) == ""
    assert remote.ask(f"vFile:open:{planted},201,1ff").startswith("F-1")
    assert "monitor commands" in bytes.fromhex(remote.ask("qRcmd," + b"exit".hex())).decode()
    remote.close()
    server.expect(r"(?s)Listening.*Listening", "stderr")
    output = subprocess.run(["gdb", "-ex", f"target remote :{port}", *batch(TO_THE_CAUSE)],
                            stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True,
                            timeout=TIMEOUT).stdout
    assert functions_in(answers(output)[-1])[0] == "spoil" and server.wait() == 0


def test_a_history_that_outgrows_its_size_keeps_its_end(program, folder):
    travel(folder, "--history-size=4M", program("travel.c", "-lm"), "reads_much", status=0)
    replay = manifest(folder)["processes"][0]["replay"]
    assert replay["first"] > 0 and "the history is full" in replay["notice"]
    assert "the history is full" in tracectl("debug", folder, "--", "-nx", "-batch").stderr
    assert len(entries(folder, "--probe=note")) == 1


@pytest.mark.parametrize("readers, is_full", [("", False), ("| cat | cat | cat", True)])
def test_a_trees_histories_share_a_quarter_of_a_containers_memory(folder, memory_limit, readers,
                                                                  is_full):
    subprocess.run([*memory_limit(128 << 20), TRACECTL, "record", "--time-travel", "--keep=all",
                    "-o", folder, "--", "sh", "-c",
                    f"head -c 20M /dev/urandom {readers} >/dev/null"], check=True, timeout=TIMEOUT)
    saved = sum(path.stat().st_size for path in (folder / "replays").iterdir())
    notices = [process["replay"].get("notice", "") for process in manifest(folder)["processes"]]
    assert any("the history is full" in notice for notice in notices) == is_full
    assert 16 << 20 < saved < 48 << 20


def test_a_process_that_cannot_be_recorded_runs_on(replayed, folder):
    done = travel(folder, "sh", "-c", f"ulimit -v 4000000; {replayed} crashes; true", status=0)
    assert len(done.stdout.split()) == 3 and "in pop at replayed.c" in done.stderr
    assert re.search(r"process \d+ has no history to replay: .*address space", done.stderr)
