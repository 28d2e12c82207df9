"""A slow link between GDB and a stub."""

import collections
import contextlib
import select
import socket
import threading
import time


class Relay:
    """Forwards one connection, each way half a round trip late, and counts GDB's packets."""

    def __init__(self, stub_port, round_trip):
        self.packets, self.round_trip = 0, round_trip
        self.listener = socket.create_server(("127.0.0.1", 0))
        self.port = self.listener.getsockname()[1]
        self.thread = threading.Thread(target=self.serve, args=(stub_port,), daemon=True)
        self.thread.start()

    def serve(self, stub_port):
        with contextlib.suppress(OSError), self.listener.accept()[0] as gdb, \
                socket.create_connection(("127.0.0.1", stub_port)) as stub:
            for end in gdb, stub:
                end.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            reading, queue = [gdb, stub], collections.deque()
            while True:
                wait = max(0, queue[0][0] - time.monotonic()) if queue else None
                for source in select.select(reading, [], [], wait)[0]:
                    data = source.recv(1 << 20)
                    if not data:
                        reading.remove(source)
                    if source is gdb:
                        self.packets += data.count(b"$")
                    due = time.monotonic() + self.round_trip / 2
                    queue.append((due, stub if source is gdb else gdb, data))
                while queue and queue[0][0] <= time.monotonic():
                    _, sink, data = queue.popleft()
                    if not data:
                        return
                    sink.sendall(data)

    def close(self):
        with contextlib.suppress(OSError):
            self.listener.shutdown(socket.SHUT_RDWR)
        self.thread.join(1)
        self.listener.close()
