"""tracectl send and tracectl script themselves."""

import re
import shlex
import shutil
from xml.etree import ElementTree

import pytest

from harness import SOURCE, TIMEOUT
from harness.process import Stub
from harness.remote import frame
from harness.tracectl import tracectl

OURS = f"--remote=| {Stub.PATH} - /bin/true"


def saying(*replies):
    """A stub that gives these replies whatever it is asked, and then listens in silence."""
    wire = b"".join(frame(reply.encode()) for reply in replies).decode()
    return f"--remote=| printf %s {shlex.quote(wire)}; cat >/dev/null"


@pytest.fixture(params=["tracestub", "gdbserver"])
def either_stub(request):
    if request.param == "tracestub":
        return OURS
    if not shutil.which("gdbserver"):
        pytest.skip("gdbserver is not installed")
    return f"--remote=| timeout {TIMEOUT} gdbserver --once - /bin/true"


def test_send(either_stub):
    done = tracectl("send", either_stub, "--validate", "?", "qNoSuchPacket", r"m\x30,1",
                    "qXfer:threads:read::0,9", "qXfer:threads:read::9,fff", "c")
    assert re.fullmatch(r"T05.*\n\nE01\nm<threads>\nl\\x0a<thread .*\nW00.*\n", done.stdout)


def test_a_description_with_no_registers_is_valid():
    done = tracectl("script", OURS, "--validate", "-", input="handshake\nread features target.xml")
    assert done.stdout == "1 passed, 0 failed, 0 skipped\n"


def test_the_example_of_the_manual(either_stub):
    example = re.search(r"(?s)```rsp\n(.*?)```", (SOURCE / "doc" / "scripts.md").read_text())[1]
    done = tracectl("script", either_stub, "--validate", "-", input=example)
    assert done.stdout.endswith("3 passed, 0 failed, 0 skipped\n")


def test_a_failure_and_its_report(tmp_path):
    done = tracectl("script", saying("1", "<\x1b&"), f"--junit={tmp_path}/report.xml", "-",
                    input="test a\nsend x\n\ntest <b>\nsend y\nexpect OK\ntest c\n", status=1)
    details = "    5 | send y\n    6 | expect OK\n  expected: OK\n  received: <\\x1b&\n"
    assert done.stdout == "1 passed, 1 failed, 1 skipped\n"
    assert done.stderr == "-:6: the reply differs at byte 0\n" + details
    suite, = ElementTree.parse(tmp_path / "report.xml").getroot()
    assert [suite.get(name) for name in ("tests", "failures", "skipped")] == ["3", "1", "1"]
    assert [(case.get("name"), [child.tag for child in case]) for case in suite] == [
        ("a", []), ("<b>", ["failure"]), ("c", ["skipped"])]
    assert suite[1][0].text == details


def test_a_stub_that_is_not_there_is_an_error_in_the_report(tmp_path):
    tracectl("script", f"--remote=unix:{tmp_path}/none", f"--junit={tmp_path}/report.xml", "-",
             input="send ?", status=2)
    assert "none" in ElementTree.parse(tmp_path / "report.xml").find(".//error").get("message")


def test_the_report_never_replaces_a_script(tmp_path):
    (path := tmp_path / "a.rsp").write_text("send ?")
    tracectl("script", OURS, "--junit", path, path, status=2)
    assert path.read_text() == "send ?"


@pytest.mark.parametrize("script, replies, words", [
    ("send a\nmatch O", ["OK"], "2: the pattern does not match"),
    ("send a\nmatch (?<v>.*)\nsend b\nmatch ${v}", ["a.c", "abc"], "4: the pattern"),
    ("send a\nexpect " + "a" * 999, ["a" * 998 + "b"], r"byte 998.*received: \.\.\.a{40}b\n"),
    ("timeout 0.01\nsend hello", [], "2: the stub did not answer 'hello'"),
    ("raw a\nreceive nak", ["OK"], "2: the stub sent 'OK'"),
    ("read threads", ["E01"], "refused"),
    ("read threads", ["l<threads>"], "threads.dtd: line 1"),
    ("read threads", ["l<osdata type='a'/>"], "root is <osdata>"),
    ("read threads", ["l<!DOCTYPE threads [<!ENTITY a 'b'>]><threads/>"], "entity"),
    ("read btrace all", ["l<btrace><block begin='0x1'/></btrace>"], "attribute end"),
    ("send qXfer:threads:read::0,9\nsend qXfer:threads:read::9,99",
     ["m<threads>", "l<thread/></threads>"], "2: .*attribute id"),
], ids=range(11))
def test_what_fails(script, replies, words):
    done = tracectl("script", saying(*replies), "--validate", "-", input=script, status=1)
    assert re.search(words, done.stderr, re.DOTALL)


@pytest.mark.parametrize("line, words", [
    ("sned g", "'sned' is no action"), ("send $g#67", "leave out the frame"),
    ("send ${a}", "'a' has no value"), ("send ${a", "has no }"), (r"raw \q", "backslash"),
    ("match (", "bad pattern"), ("timeout soon", "seconds"), ("receive it", "notification"),
    ("post c\nexpect OK", "no reply to check"), ("set a-b c", "no name"), ("read", "object"),
])
def test_a_mistake_is_found_before_anything_is_started(tmp_path, line, words):
    done = tracectl("script", f"--remote=| touch {tmp_path}/started", "-", input=f"send ?\n{line}",
                    status=2)
    assert not (tmp_path / "started").exists()
    assert f"-:{2 + line.count(chr(10))}: " in done.stderr and words in done.stderr


@pytest.mark.parametrize("ending", ["\n", "\r\n", "\r", " \t\n\n"])
def test_files_as_people_save_them(ending):
    lines = ["\ufeff# caf\u00e9", "SEND\ta", "  Match (?<v>\\d+)", "print ${v|swap} ${w|hex}"]
    done = tracectl("script", saying("1234"), "--set=w=a=", "-", input=ending.join(lines))
    assert done.stdout == "3412 613d\n1 passed, 0 failed, 0 skipped\n"
