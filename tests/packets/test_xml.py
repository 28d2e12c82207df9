"""Every XML reply is valid against its DTD in protocol/dtd, which run_script() sees to."""

from harness.script import run_script, script_file


def test_objects(start_stub, start_gdb, program):
    path = program("threads.c")
    stub, gdb = start_stub(path, "odd_name"), start_gdb(path)
    gdb.connect(stub)
    gdb.run_to("all_arrived")
    gdb.run("disconnect")
    run_script(stub, script_file("xml"))


def test_trace(start_stub, trace_format):
    is_bts = trace_format == "bts"
    reads = "".join("send s\nmatch T05.*\n" * 3 + f"read btrace {annex}\n"
                    f"match .*{'<block ' if is_bts else '<raw>[0-9a-f]'}.*\n"
                    for annex in ["all", "new", "delta"][:3 if is_bts else 2])
    run_script(start_stub("/bin/true"), f"""
        handshake
        send Qbtrace:{trace_format}
        expect OK
        read btrace-conf
        match .*<{trace_format} .*
        {reads}
        read btrace new
        match (?!.*<(block|raw)).*""")
