"""Every XML reply is valid, by libxml2, against its DTD in protocol/dtd."""

import pytest

from harness.dtd import assert_valid


@pytest.fixture
def remote(start_stub, start_gdb, connect, program):
    """Stopped with libraries loaded, in a second thread whose name holds markup and bad bytes."""
    path = program("threads.c")
    stub, gdb = start_stub(path, "odd_name"), start_gdb(path)
    gdb.connect(stub)
    gdb.run_to("all_arrived")
    gdb.run("disconnect")
    remote = connect(stub)
    remote.handshake()
    assert remote.ask("Hg" + remote.ask("qfThreadInfo")[1:].split(",")[-1]) == "OK"
    return remote


@pytest.mark.parametrize("name, annex, root, holding", [
    ("features", "target.xml", "target", "feature/reg[@name='rip']"),
    ("threads", "", "threads", "thread[starts-with(@name, '<a b=')]"),
    ("libraries-svr4", "", "library-list-svr4", "library[contains(@name, 'libc.so')]"),
    ("osdata", "", "osdata", "item/column[. = 'processes']"),
    ("osdata", "processes", "osdata", "item/column[contains(., 'odd_name')]"),
])
def test_object(remote, name, annex, root, holding):
    assert_valid(remote.read_object(name, annex), root, holding)


def test_trace(remote, trace_format):
    assert remote.ask(f"Qbtrace:{trace_format}") == "OK"
    assert_valid(remote.read_object("btrace-conf"), "btrace-conf", trace_format)
    thread = remote.ask("qfThreadInfo")[1:].split(",")[-1]
    for annex in ["all", "new", "delta"][:3 if trace_format == "bts" else 2]:
        for _ in range(3):
            assert remote.ask(f"vCont;s:{thread}").startswith("T05")
        assert_valid(remote.read_object("btrace", annex), "btrace",
                     "block" if trace_format == "bts" else "pt/raw")
    unchanged = remote.read_object("btrace", "new")
    assert_valid(unchanged, "btrace", "self::*[not(block | pt/raw/text())]")


def test_an_invalid_document_is_noticed():
    with pytest.raises(AssertionError):
        assert_valid(b'<btrace version="1.0"><block begin="0x1"/></btrace>', "btrace", "block")
