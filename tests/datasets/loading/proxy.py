"""Carries one connection to an engine, and interferes at a chosen byte of what the client sends."""

import contextlib
import select
import socket
import threading
from dataclasses import replace


class Proxy:
    """After `at` bytes it calls `then` and goes on, or without one cuts the connection."""

    def __init__(self, destination, at=float("inf"), then=None):
        self._engine, self._at, self._then = (destination.host, destination.port), at, then
        self._listener = socket.create_server(("127.0.0.1", 0))
        self._listener.settimeout(30)
        self._thread = threading.Thread(target=self._carry)
        self.destination = replace(destination, port=self._listener.getsockname()[1])
        self.ends = []
        """Where each message of the client ended."""

    def __enter__(self):
        self._thread.start()
        return self

    def __exit__(self, *_):
        self._thread.join()

    def _carry(self):
        with self._listener:
            client, _ = self._listener.accept()
        with client, socket.create_connection(self._engine) as engine, contextlib.suppress(ConnectionError):
            for each in (client, engine):
                each.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            sent = 0
            while ready := select.select([client, engine], [], [], 30)[0]:
                source = ready[0]
                if not (data := source.recv(min(1 << 20, self._at - sent) if source is client else 1 << 20)):
                    return
                (engine if source is client else client).sendall(data)
                if source is client:
                    self.ends.append(sent := sent + len(data))
                if sent == self._at:
                    if not self._then:
                        return
                    self._at = float("inf")
                    self._then()
