"""Saved histories that are old, damaged or forged."""

import os
import random
import shutil
import signal
import struct
import subprocess

import pytest

from harness import SOURCE, TIMEOUT, wait_for
from harness.debug import ask_gdb, batch
from harness.saved import HEADER, file_of, forge, pack, replace_file, unpack
from harness.tracectl import TRACECTL, entries, tracectl

CRASHED = 128 + signal.SIGSEGV
ROOM = b"\x90" * 48

# mov $85, %eax; mov $0666, %esi; syscall: creat(), of the path that rdi has.
CREATE = bytes.fromhex("b855000000" "beb6010000" "0f05")
# The same through the 32-bit gate, whose numbers differ.
CREATE_32 = bytes.fromhex("b808000000" "89fb" "b9b6010000" "cd80")


@pytest.fixture
def kept(tmp_path):
    """A copy of the recording that is kept with the sources."""
    return shutil.copytree(SOURCE / "tests/client/history-1.trace", tmp_path / "kept",
                           copy_function=shutil.copyfile)


@pytest.fixture
def with_code(program, folder, tmp_path):
    """with_code(bytes): a recording whose program has been given that code, for its replays."""
    def make(code):
        tracectl("record", "--time-travel", "-o", folder, program("replayed.c", "-O0", "-static"),
                 "has_room", tmp_path / "planted", status=CRASHED)
        [image] = folder.glob("images/*replayed*")
        assert image.read_bytes().count(ROOM) == 1
        replace_file(folder, image, image.read_bytes().replace(ROOM, code.ljust(48, b"\x90")))
        return folder
    return make


def has_ended(pid):
    try:
        return "State:\tZ" in open(f"/proc/{pid}/status").read()
    except OSError:
        return True


def test_a_history_of_version_1_still_replays(kept):
    assert [write["new"] for write in entries(kept, "--writes=total")] == [129, 252, 280, 290, 390]
    assert [hit["values"]["amount"] for hit in entries(kept, "--probe=add amount")] == [
        129, 123, 28, 10, 100]
    assert "on_signal at saved.c" in tracectl("report", kept).stdout
    *_, stop, backtrace = ask_gdb(kept, "watch total", "reverse-continue", "backtrace 2")
    assert "Old value = 390" in stop and "New value = 290" in stop and "run_thread" in backtrace


@pytest.mark.parametrize("code", [CREATE, CREATE_32])
def test_forged_code_cannot_create_a_file(with_code, tmp_path, code):
    forged = with_code(code)
    assert "diverged" in tracectl("log", forged, status=2).stderr
    ask_gdb(forged, "reverse-stepi", "print (long)has_room()", "continue", "reverse-continue")
    assert not (tmp_path / "planted").exists()


def test_a_call_in_the_past_cannot_create_a_file(with_code, tmp_path):
    *_, result = ask_gdb(with_code(b""), "reverse-stepi", "print (int)open(arguments[0], 65, 438)")
    assert result.endswith("= -1") and not (tmp_path / "planted").exists()


def test_replays_are_confined_and_end_with_tracectl(spawn, kept):
    server = spawn(TRACECTL, "debug", "--listen", "127.0.0.1:0", kept)
    server.expect("Listening", "stderr")
    [stub] = server.proc(f"task/{server.pid}/children").split()
    [root] = open(f"/proc/{stub}/task/{stub}/children").read().split()
    status = open(f"/proc/{root}/status").read()
    assert "Seccomp:\t2" in status and "NoNewPrivs:\t1" in status
    assert subprocess.check_output(["ls", f"/proc/{root}/fd"]) == b""
    os.kill(int(stub), signal.SIGSTOP)  # as if it were deep in a replay
    server.popen.kill()
    wait_for(lambda: has_ended(stub) and has_ended(root), "the replay to end")


def test_an_instruction_that_the_cpu_lacks_is_named(with_code):
    if "xop" in open("/proc/cpuinfo").read().split():
        pytest.skip("this CPU has XOP")
    forged = with_code(bytes.fromhex("8fe978c2c0"))
    complaint = tracectl("log", forged, status=2).stderr
    assert "vphaddbd" in complaint and "--cpu" in complaint
    assert "vphaddbd" in "".join(ask_gdb(forged, "reverse-stepi"))


def test_a_forged_loop_ends_with_the_history(with_code):
    assert "diverged" in tracectl("log", with_code(b"\xeb\xfe"), status=2).stderr


def test_gdb_loads_no_script_from_a_recording(tmp_path, folder):
    source = tmp_path / "scripted.c"
    source.write_text(r'''__asm__(".pushsection .debug_gdb_scripts, \"MS\", @progbits, 1\n"
        ".byte 4\n.ascii \"inline\\nprint('a script ran')\\n\\0\"\n.popsection");
        int main(void) { return 0; }''')
    subprocess.run(["gcc", "-g", source, "-o", tmp_path / "it"], check=True)
    tracectl("record", "--time-travel", "-o", folder, tmp_path / "it")
    trusting = ["-iex", "set auto-load safe-path /", *batch(["reverse-stepi"])]
    assert "a script ran" in subprocess.run(["gdb", *trusting, tmp_path / "it"], text=True,
                                            capture_output=True, timeout=TIMEOUT).stdout
    assert "a script ran" not in tracectl("debug", folder, "--", *trusting).stdout


def resize(file, size):
    return file[:-16] + struct.pack("<Q", size) + file[-8:]


@pytest.mark.parametrize("damage, complaint", [
    (lambda file: b"", "not a saved history"),
    (lambda file: file[:len(file) // 2], "cannot be read"),
    (lambda file: file[:8] + b"\2" + file[9:], "reads up to version 1"),
    (lambda file: resize(file, 1 << 60), "more than half of this machine's memory"),
    (lambda file: file[:len(HEADER) + 40] + b"\xff" * 8 + file[len(HEADER) + 48:], "corrupt"),
    (lambda file: pack(unpack(file)[0], 1 << 40), "missing or corrupt")])
def test_a_damaged_file_is_refused_in_words(kept, damage, complaint):
    replace_file(kept, file_of(kept), damage(file_of(kept).read_bytes()))
    for command in "log", "debug":
        assert complaint in tracectl(command, kept, status=2).stderr
    done = tracectl("report", kept)
    assert complaint in done.stderr and "SIGILL" in done.stdout


def test_a_file_that_differs_from_its_description(kept):
    data = bytearray(file_of(kept).read_bytes())
    data[100] ^= 1
    file_of(kept).write_bytes(data)
    assert "does not match its checksum" in tracectl("debug", kept, status=2).stderr


@pytest.mark.parametrize("seed", range(4))
def test_forged_numbers_give_an_answer_or_an_error(kept, seed):
    dice, original = random.Random(seed), file_of(kept).read_bytes()

    def change(stream):
        used = [at for at in range(len(stream) - 8) if stream[at]]
        for at in dice.sample(used[-700:], 2):
            stream[at:at + 8] = struct.pack("<Q", dice.choice([0, 1, 77, 1 << 31, (1 << 64) - 1]))

    for _ in range(10):
        replace_file(kept, file_of(kept), original)
        forge(kept, change)
        done = subprocess.run([TRACECTL, "log", kept], capture_output=True, text=True,
                              timeout=TIMEOUT)
        assert done.returncode in (0, 2) and "closed the connection" not in done.stderr


@pytest.mark.parametrize("packet", ["k", "D", "vKill;7aa8", "vRun;" + b"/bin/true".hex(),
                                    "QNonStop:1", "QTinit", "QReplayImage:2f,", "vPlayback"])
def test_the_stub_outlives_any_use_of_a_saved_history(start_stub, connect, kept, packet):
    remote = connect(start_stub(options=["--multi", "--time-travel"]))
    remote.handshake()
    remote.ask("!")
    for _ in range(2):
        remote.ask(f"QReplayImage:{bytes(kept / 'images/0-saved').hex()},")
    assert remote.ask(f"vReplay:{bytes(file_of(kept)).hex()}") == "OK"
    (remote.send if packet == "k" else remote.ask)(packet)
    for later in "?", "g", "m400100,8", "qfThreadInfo", "qXfer:threads:read::0,fff", "qReplayCode":
        remote.ask(later)
    assert "PacketSize" in remote.ask("qSupported")
