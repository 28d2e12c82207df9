"""A trace is turned into text as it is read, whichever pieces of it a client asks for."""

import re

# A round logs one word for three bytes of PT, so the largest buffer here fills and its ring wraps.
ROUNDS = 10000000


def record_to_the_end(stub, connect, start_gdb, path, trace_format, size):
    gdb = start_gdb(path)
    done = gdb.address("done")
    remote = connect(stub)
    remote.handshake()
    for packet in f"Z0,{done:x},1", f"Qbtrace-conf:{trace_format}:size={size}", \
            f"Qbtrace:{trace_format}":
        assert remote.ask(packet) == "OK"
    assert remote.ask("vCont;c").startswith("T05swbreak")
    return remote


def test_pieces_in_any_order(start_stub, connect, start_gdb, program, trace_format):
    path = program("flow.c", "-no-pie")
    stub = start_stub(path, "indirect_jumps", ROUNDS)
    remote = record_to_the_end(stub, connect, start_gdb, path, trace_format, 256 << 10)
    whole = remote.read_object("btrace", "new").decode()
    end = len(whole)
    assert end > 400000 and whole.endswith("</btrace>\n")
    for offset, size in [(300000, 100), (300000, 100), (1, 70000), (end - 5, 4), (end - 5, 5),
                         (7, 0), (end, 1), (65000, 100000), (end - 9, 1 << 40)]:
        mark = "m" if offset + size < end else "l"
        assert remote.ask(f"qXfer:btrace:read:new:{offset:x},{size:x}") == \
            mark + whole[offset:offset + size]
    assert remote.ask(f"qXfer:btrace:read:new:{end + 1:x},1").startswith("E")


def test_memory_stays_near_the_size_of_the_trace(start_stub, connect, start_gdb, program,
                                                 is_sanitized):
    """The journal of these 16 MiB takes 32, and so does their text."""
    path, size = program("flow.c", "-no-pie"), 16 << 20
    stub = start_stub(path, "indirect_jumps", ROUNDS)
    remote = record_to_the_end(stub, connect, start_gdb, path, "pt", size)
    assert remote.ask("qXfer:btrace:read:all:0,7") == "m<btrace"
    assert re.fullmatch("m[0-9a-f]{8}", remote.ask(f"qXfer:btrace:read:all:{size * 15 // 8:x},8"))
    assert is_sanitized or int(stub.status("VmHWM")) << 10 < 4 * size
