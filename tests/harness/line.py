"""A serial cable between two pseudo-terminals, which can damage what it carries."""

import os
import select
import threading
import tty


class Line:
    """`damage(bytes, is_request)` gives what arrives for each piece that is sent."""

    def __init__(self, damage):
        self._damage = damage
        self._ends = [os.openpty() for _ in range(2)]
        for _, terminal in self._ends:
            tty.setraw(terminal)
        self.stub_end, self.client_end = (os.ttyname(terminal) for _, terminal in self._ends)
        self.requests = self.replies = b""
        self._closing = os.eventfd(0)
        self._thread = threading.Thread(target=self._carry, daemon=True)
        self._thread.start()

    def _carry(self):
        stub, client = (master for master, _ in self._ends)
        sources = [stub, client, self._closing]
        while self._closing not in (ready := select.select(sources, [], [])[0]):
            data, is_request = os.read(ready[0], 4096), ready[0] == client
            if is_request:
                self.requests += data
            else:
                self.replies += data
            os.write(stub if is_request else client, self._damage(data, is_request))

    def close(self):
        os.eventfd_write(self._closing, 1)
        self._thread.join(5)
        for descriptor in (self._closing, *self._ends[0], *self._ends[1]):
            os.close(descriptor)
