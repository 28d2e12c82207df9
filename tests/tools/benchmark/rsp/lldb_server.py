"""What GDB needs in order to use lldb-server as its stub."""

import os

# GDB rejects lldb-server's own target description, so it is given this one, in
# lldb-server's register numbers.  That stub has no orig_rax, without which GDB
# does not treat the target as Linux; mm7, which the inferior never uses, stands in.
CORE = ("rax rbx rcx rdx rdi rsi rbp rsp r8 r9 r10 r11 r12 r13 r14 r15 rip eflags "
        "cs fs gs ss fs_base gs_base ds es").split()
REGISTERS = {
    "core": [*((name, 64, i) for i, name in enumerate(CORE) if "base" not in name),
             ("fctrl", 16, 78), ("fstat", 16, 79), ("ftag", 16, 80), ("fop", 16, 81),
             ("fiseg", 32, 82), ("fioff", 32, 83), ("foseg", 32, 85), ("fooff", 32, 86),
             *((f"st{i}", 80, 90 + i) for i in range(8))],
    "segments": [("fs_base", 64, 22), ("gs_base", 64, 23)],
    "linux": [("orig_rax", 64, 105)],
}
# GDB 13 also rejects its library list, and must read the list from memory instead.
SETTINGS = ["set tdesc filename lldb.xml", "set remote library-info-svr4-packet off"]


def is_at(path):
    return "lldb-server" in os.path.basename(path)


def description():
    types = {"rip": "code_ptr", "rsp": "data_ptr", "rbp": "data_ptr"}
    xml = "<target><architecture>i386:x86-64</architecture><osabi>GNU/Linux</osabi>"
    for feature, registers in REGISTERS.items():
        xml += f'<feature name="org.gnu.gdb.i386.{feature}">'
        for name, bits, number in registers:
            kind = types.get(name, "i387_ext" if bits == 80 else f"int{bits}")
            xml += f'<reg name="{name}" bitsize="{bits}" regnum="{number}" type="{kind}"/>'
        xml += "</feature>"
    return xml + "</target>"
