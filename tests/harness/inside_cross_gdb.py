"""Runs in GDB's own Python, beside inside_gdb.py.

GDB's stepi takes a dozen packets, each of them slow on an emulator, so this sends the one that
matters. GDB knows nothing of the steps, and is good only for `kill` afterwards.
"""

import functools
import re

import gdb

GDB_SIGTRAP = "05"


@functools.cache
def text_at(address):
    return gdb.selected_inferior().architecture().disassemble(address)[0]["asm"]


def after_exclusive_load(address):
    """The addresses up to its store; none for any other instruction."""
    if not re.match(r"lda?x[rp]", text_at(address)):
        return range(0)
    store = next(at for at in range(address, address + 128, 4)
                 if re.match(r"stl?x[rp]", text_at(at)))
    return range(address + 4, store + 4, 4)


def without_insides_of_sequences(path):
    """Single-stepping cannot see what runs between an exclusive load and its store."""
    inside = {at for address in set(path) - {None} for at in after_exclusive_load(address)}
    return [address for address in path if address not in inside]


def ask(packet):
    return gdb.selected_inferior().connection.send_packet(packet).decode()


def resume(action):
    """Returns the signal and the PC."""
    reply = ask("vCont;%s:p%x.%x" % (action, *gdb.selected_thread().ptid[:2]))
    return reply[1:3], int.from_bytes(bytes.fromhex(re.search(r";20:(\w+)", reply)[1]), "little")


def run_through(inside):
    targets = (re.search(r"^(?:b\.|[ct]bn?z).*0x(\w+)", text_at(at)) for at in inside)
    exits = {inside.stop} | {int(match[1], 16) for match in targets if match}
    assert all(ask(f"Z0,{address:x},4") == "OK" for address in exits)
    stop = resume("c")
    assert all(ask(f"z0,{address:x},4") == "OK" for address in exits)
    return stop


def step_remotely_to(end):
    """A step that a signal stops has run nothing, and neither has the step that delivers it."""
    path, pc = [], gdb.selected_frame().pc()
    while pc != end:
        before, inside = pc, after_exclusive_load(pc)
        signal, pc = run_through(inside) if inside else resume("s")
        if signal == GDB_SIGTRAP:
            path.append(before)
        else:
            _, pc = resume(f"S{signal}")
    return path
