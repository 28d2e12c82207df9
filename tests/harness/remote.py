"""A bare client of the remote protocol, for what GDB would never send or show."""

import re
import socket
import struct

from harness import TIMEOUT

FEATURES = "multiprocess+;swbreak+;hwbreak+;xmlRegisters=i386"


def frame(payload):
    return b"$%s#%02x" % (payload, sum(payload) % 256)


def expand_runs(payload):
    out = bytearray()
    for plain, count in re.findall(rb"(?s)([^*]+)|\*(.)", payload):
        out += plain or out[-1:] * (count[0] - 29)
    return bytes(out)


def unescape(data):
    return re.sub(rb"(?s)}(.)", lambda match: bytes([match[1][0] ^ 0x20]), data)


class Remote:
    """Payloads are text in which each character is one byte. `socket` takes raw bytes."""

    def __init__(self, port):
        self.socket = socket.create_connection(("127.0.0.1", port), TIMEOUT)
        self.socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.acknowledging = True
        self._input = b""

    def handshake(self, features=FEATURES):
        """Open as GDB does, and return the stub's features."""
        supported = self.ask(f"qSupported:{features}").split(";")
        assert self.ask("QStartNoAckMode") == "OK"
        self.acknowledging = False
        self.ask("?")
        return supported

    def send(self, payload):
        self.socket.sendall(frame(payload.encode("latin-1")))

    def receive(self):
        """The next packet. A notification keeps its leading %."""
        while not (match := re.search(rb"([$%])([^#]*)#(..)", self._input)):
            data = self.socket.recv(1 << 20)
            if not data:
                raise ConnectionError("the stub closed the connection")
            self._input += data
        self._input = self._input[match.end():]
        lead, payload, checksum = match.groups()
        assert int(checksum, 16) == sum(payload) % 256
        if self.acknowledging and lead == b"$":
            self.socket.sendall(b"+")
        return (lead.strip(b"$") + expand_runs(payload)).decode("latin-1")

    def ask(self, payload):
        self.send(payload)
        return self.receive()

    def read_object(self, name, annex=""):
        """All the bytes of a qXfer object."""
        data, reply = b"", "m"
        while reply[0] == "m":
            reply = self.ask(f"qXfer:{name}:read:{annex}:{len(data):x},1000")
            assert reply[:1] in ("m", "l"), f"reading {name} gave {reply!r}"
            data += unescape(reply[1:].encode("latin-1"))
        return data

    def reset(self):
        """Hang up as a client that has crashed does."""
        self.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        self.close()

    def close(self):
        self.socket.close()
