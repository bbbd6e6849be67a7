"""Passes connections on to a server, so that a test can cut them."""

import contextlib
import socket
import threading
from typing import Self

from harness import Server


def _pump(source: socket.socket, sink: socket.socket) -> None:
    with contextlib.suppress(OSError):
        while data := source.recv(1 << 16):
            sink.sendall(data)


class Relay:
    """Listens on a free loopback port. New connections go to `target`."""

    def __init__(self, target: Server) -> None:
        self.target = target
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._open: list[socket.socket] = []
        self.address = f"127.0.0.1:{self._listener.getsockname()[1]}"
        threading.Thread(target=self._accept, daemon=True).start()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._open.append(self._listener)
        self.cut()

    def cut(self) -> None:
        ends, self._open = self._open, []
        for end in ends:
            with end, contextlib.suppress(OSError):
                end.shutdown(socket.SHUT_RDWR)

    def _accept(self) -> None:
        with contextlib.suppress(OSError):
            while True:
                near, _ = self._listener.accept()
                host, port = self.target.address.split(":")
                far = socket.create_connection((host, int(port)))
                self._open += [near, far]
                for pair in (near, far), (far, near):
                    threading.Thread(target=_pump, args=pair, daemon=True).start()
