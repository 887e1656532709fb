"""This module counts what the clients have seen."""

import threading
import time
from collections import Counter
from typing import Literal

from underway.cli.drilling.types import Result
from underway.core import Refused, Unavailable

Failure = Literal["refused", "errors", "reconnects", "closed"]


class Tally:
    """The clients' threads share one tally. Pauses and failures count only once every client has written."""

    def __init__(self, clients: int) -> None:
        self._changed = threading.Condition()
        self._bitmaps = [bytearray() for _ in range(clients)]
        self._acknowledged = 0
        self._failures: Counter[Failure] = Counter()
        self._trouble = "no reply"
        self._lasting = False
        self._started = False
        self._last_write_at = 0.0
        self._longest_pause_s = 0.0
        self._lap_pause_s = 0.0
        self.stopped = False

    def acknowledge(self, client: int, number: int) -> None:
        with self._changed:
            bitmap = self._bitmaps[client]
            bitmap.extend(bytes(number // 8 + 1 - len(bitmap)))
            bitmap[number // 8] |= 0x80 >> number % 8
            self._acknowledged += 1
            self._last_write_at = self._measure_pause()
            self._started = self._started or all(self._bitmaps)
            self._changed.notify_all()

    def count(self, failure: Failure) -> None:
        with self._changed:
            if self._started:
                self._failures[failure] += 1

    def explain(self, trouble: str, *, lasting: bool = False) -> None:
        """Note why writes fail, for the error that is raised if they never start."""
        with self._changed:
            if not self._lasting:
                self._trouble, self._lasting = trouble, lasting
                self._changed.notify_all()

    def wait_for_start(self, timeout_s: float) -> None:
        with self._changed:
            self._changed.wait_for(lambda: self._started or self._lasting, timeout_s)
            if self._started:
                return
            if self._lasting:
                raise Refused(self._trouble)
            raise Unavailable(f"writes did not start within {timeout_s:g} s: {self._trouble}")

    def lap_ms(self, timeout_s: float) -> float:
        with self._changed:
            before = self._acknowledged
            if not self._changed.wait_for(lambda: self.stopped or self._acknowledged > before, timeout_s):
                self._measure_pause()
            pause_s, self._lap_pause_s = self._lap_pause_s, 0.0
            return _in_ms(pause_s)

    def stop(self) -> None:
        with self._changed:
            self._measure_pause()
            self.stopped = True
            self._changed.notify_all()

    def count_missing(self, client: int, stored: bytes) -> int:
        with self._changed:
            written = self._bitmaps[client]
            present = stored[: len(written)].ljust(len(written), b"\0")
            return (int.from_bytes(written) & ~int.from_bytes(present)).bit_count()

    def result(self, lost: int) -> Result:
        with self._changed:
            self._measure_pause()
            return Result(
                acknowledged=self._acknowledged,
                lost=lost,
                refused=self._failures["refused"],
                longest_pause_ms=_in_ms(self._longest_pause_s),
                errors=self._failures["errors"],
                reconnects=self._failures["reconnects"],
                closed=self._failures["closed"],
            )

    def _measure_pause(self) -> float:
        """Count the time since the last acknowledgement as a pause, and return the present time."""
        now = time.monotonic()
        if self._started and not self.stopped:
            self._lap_pause_s = max(self._lap_pause_s, now - self._last_write_at)
            self._longest_pause_s = max(self._longest_pause_s, self._lap_pause_s)
        return now


def _in_ms(seconds: float) -> float:
    return round(seconds * 1000, 2)
