"""What the stub does differently for GDBs of other ages and builds."""

import pytest

from harness.remote import FEATURES

BASIC_REGISTER_BYTES = 560
ORIG_RAX, GS_BASE = 57, 59


def test_client_without_xml(start_stub, connect):
    remote = connect(start_stub("/bin/true"))
    remote.handshake("multiprocess+;swbreak+")
    assert b"<reg" not in remote.read_object("features", "target.xml")
    assert remote.ask("qXfer:btrace-conf:read::0,1000").startswith("E")
    assert remote.ask(f"P{ORIG_RAX:x}={'ff' * 8}") == "OK"
    assert remote.ask(f"P{GS_BASE:x}=0050000000000000") == "OK"
    registers = bytes.fromhex(remote.ask("g"))
    assert len(registers) == BASIC_REGISTER_BYTES
    assert registers[-24:] == b"\xff" * 8 + bytes(8) + (0x5000).to_bytes(8, "little")


@pytest.mark.parametrize("features, shell, arguments, printed", [
    ("", 1, ["[%s]", "a b", "", "$WORD", "it's", "*"], "[a b][][$WORD][it's][*]"),
    (";single-inf-arg+", 1, ["'[%s]' 'a b' $WORD '$WORD'"], "[a b][wide][$WORD]"),
    (";single-inf-arg+", 0, ["[%s]  a $WORD"], "[a][$WORD]"),
])
def test_run_arguments(start_stub, connect, features, shell, arguments, printed):
    stub = start_stub(options=["--multi"], env={"WORD": "wide"})
    remote = connect(stub)
    remote.handshake(FEATURES + features)
    assert remote.ask("!") == remote.ask(f"QStartupWithShell:{shell}") == "OK"
    words = [word.encode().hex() for word in ["/usr/bin/printf", *arguments]]
    assert remote.ask(";".join(["vRun", *words])).startswith("T05")
    assert remote.ask("vCont;c").startswith("W00")
    assert stub.stdout == printed
