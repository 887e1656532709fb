"""This module records the latency of the clients' writes over time, in bounded memory."""

import threading
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass

from underway.cli.drilling.types import Interruption, Slot, Trace

_SLOTS = 800
_FIRST_SLOT_S = 0.01
_INTERRUPTIONS = 1000
# The clients do not all meet a closed connection in the same instant.
_SAME_INTERRUPTION_S = 0.02


@dataclass(frozen=True)
class _Sum:
    writes: int = 0
    total_s: float = 0.0
    slowest_s: float = 0.0

    def __add__(self, other: "_Sum") -> "_Sum":
        slowest_s = max(self.slowest_s, other.slowest_s)
        return _Sum(self.writes + other.writes, self.total_s + other.total_s, slowest_s)


class Recorder:
    """The clients' threads share one recorder. When its time slots are used up, it merges them in pairs."""

    def __init__(self, now: Callable[[], float]) -> None:
        self._now = now
        self._lock = threading.Lock()
        self._origin_s = now()
        self._stopped_s: float | None = None
        self._slot_s = _FIRST_SLOT_S
        self._sums = [_Sum()] * _SLOTS
        self._waiting_since: dict[int, float] = {}
        self._cut_off: set[int] = set()
        self._interruptions: deque[Interruption] = deque(maxlen=_INTERRUPTIONS)

    def attempt(self, client: int) -> None:
        """Start timing a write. After a failed attempt the time runs on, as for a client that retries."""
        with self._lock:
            self._waiting_since.setdefault(client, self._elapsed_s())

    def lose_connection(self, client: int) -> None:
        with self._lock:
            self._cut_off.add(client)

    def acknowledge(self, client: int) -> None:
        with self._lock:
            since_s, now_s = self._waiting_since.pop(client), self._elapsed_s()
            self._make_room(now_s)
            self._add(self._sums, since_s, now_s)
            if client in self._cut_off:
                self._cut_off.remove(client)
                _merge(self._interruptions, since_s, now_s)

    def forget(self) -> None:
        """Discard the latencies so far.

        A client's first write also waits for its way to the engine to open, which is no pause.
        """
        with self._lock:
            self._sums = [_Sum()] * _SLOTS
            self._interruptions.clear()

    def stop(self) -> None:
        with self._lock:
            self._stopped_s = self._elapsed_s()

    def trace(self) -> Trace:
        with self._lock:
            now_s = self._elapsed_s()
            self._make_room(now_s)
            sums, interruptions = self._sums.copy(), self._interruptions.copy()
            for client, since_s in self._waiting_since.items():
                self._add(sums, since_s, now_s)
                if client in self._cut_off:
                    _merge(interruptions, since_s, now_s)
            slots = [
                Slot(index * self._slot_s, 1000 * each.total_s / each.writes, 1000 * each.slowest_s)
                for index, each in enumerate(sums)
                if each.writes
            ]
            return Trace(self._origin_s, now_s, self._slot_s, slots, list(interruptions))

    def _elapsed_s(self) -> float:
        return self._now() - self._origin_s if self._stopped_s is None else self._stopped_s

    def _make_room(self, now_s: float) -> None:
        while int(now_s / self._slot_s) >= _SLOTS:
            pairs = zip(self._sums[::2], self._sums[1::2], strict=True)
            self._sums = [first + second for first, second in pairs] + [_Sum()] * (_SLOTS // 2)
            self._slot_s *= 2

    def _add(self, sums: list[_Sum], since_s: float, now_s: float) -> None:
        sums[int(since_s / self._slot_s)] += _Sum(1, now_s - since_s, now_s - since_s)


def _merge(interruptions: deque[Interruption], from_s: float, to_s: float) -> None:
    while interruptions and from_s <= interruptions[-1].to_s + _SAME_INTERRUPTION_S:
        from_s = min(from_s, interruptions.pop().from_s)
    interruptions.append(Interruption(from_s, to_s))
