"""Clients on the router and inside every engine's pod, and the check of what they were told.

Each write raises one shared counter and sets a bit of its own. With one writer and nothing lost,
confirmed writes get distinct counts that rise in real time, and every bit is there at the end.
"""

import bisect
import contextlib
import itertools
import secrets
import socket
import threading
import time
from dataclasses import dataclass

from underway.lab import LabError

_PACE_S = 0.02
_ANSWER_S = 1.5


@dataclass(frozen=True)
class Write:
    via: str
    number: int
    count: int
    began: float
    ended: float
    confirmed: bool


def violations(writes):
    """Pairs of confirmed writes that no single history can hold."""
    confirmed = sorted((write for write in writes if write.confirmed), key=lambda write: write.ended)
    ends = [write.ended for write in confirmed]
    highest = list(itertools.accumulate(confirmed, lambda a, b: max(a, b, key=lambda write: write.count)))
    found, by_count = [], {}
    for write in confirmed:
        if (twin := by_count.setdefault(write.count, write)) is not write:
            found.append((twin, write))
        elif (before := bisect.bisect_left(ends, write.began)) and highest[before - 1].count > write.count:
            found.append((highest[before - 1], write))
    return found


class Witness:
    def __init__(self, site, name="s1"):
        self._site = site
        self._name = name
        self._target = site.target(name)
        self._key = f"witness:{secrets.token_hex(4)}"
        self._numbers = itertools.count()
        self._done = threading.Event()
        routes = ["router", "router", *site.record(name)["members"]]
        self._threads = [threading.Thread(target=self._write_through, args=(via,)) for via in routes]
        self._unheard = set(routes)
        self.writes = []

    def __enter__(self):
        for thread in self._threads:
            thread.start()
        return self

    def __exit__(self, failure, *_):
        self._done.set()
        for thread in self._threads:
            thread.join()
        if not failure:
            assert not violations(self.writes)[:3], "two engines confirmed, or a confirmed write was undone"
            assert not self._unheard, "these clients never connected"
            assert any(write.confirmed for write in self.writes)
            assert not self.missing(write for write in self.writes if write.confirmed)

    def missing(self, writes):
        client = self._site.client(self._name)
        bits = client.execute_command("GET", f"{self._key}:bits", NEVER_DECODE=True) or b""
        return [
            w
            for w in writes
            if not bits[w.number // 8 :][:1] or not bits[w.number // 8] & (128 >> w.number % 8)
        ]

    def since(self, moment, via, confirmed=False):
        """The writes through `via` that began after `moment` and were acknowledged."""
        recent = itertools.takewhile(lambda write: write.ended > moment - 5, reversed(self.writes))
        return [w for w in recent if w.via == via and w.began > moment and (w.confirmed or not confirmed)][
            ::-1
        ]

    def _write_through(self, via):
        while not self._done.wait(0.2):
            with (
                contextlib.suppress(OSError, LabError),
                self._connect(via) as connection,
                connection.makefile("rb") as replies,
            ):
                connection.sendall(f"AUTH {self._target.password}\r\n".encode())
                if _line(replies) == b"+OK":
                    self._unheard.discard(via)
                while not self._done.wait(_PACE_S):
                    self._write(via, connection, replies)

    def _connect(self, via):
        if via == "router":
            return socket.create_connection((self._target.host, self._target.port), _ANSWER_S)
        # From inside the pod, so that a cut leaves this client connected. It outwaits a freeze.
        with self._site.lab.entered_pod(self._site.namespace, f"{via}-0"):
            return socket.create_connection(("127.0.0.1", self._target.port), 15)

    def _write(self, via, connection, replies):
        number, began = next(self._numbers), time.monotonic()
        connection.sendall(
            f"MULTI\r\nINCR {self._key}:count\r\nSETBIT {self._key}:bits {number} 1\r\nEXEC\r\n".encode()
        )
        if [_line(replies) for _ in range(4)][-1] != b"*2":
            return
        count, _ = int(_line(replies)[1:]), _line(replies)
        ended, confirmed = time.monotonic(), False
        try:
            connection.sendall(b"WAIT 1 200\r\n")
            if confirmed := _line(replies) == b":1":
                ended = time.monotonic()
        finally:
            self.writes.append(Write(via, number, count, began, ended, confirmed))


def _line(replies):
    if not (line := replies.readline()):
        raise ConnectionResetError
    return line.rstrip()
