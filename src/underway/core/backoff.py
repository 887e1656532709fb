"""Delays between retries."""

from dataclasses import dataclass


@dataclass
class Backoff:
    """Doubles from `first_s` up to `cap_s`."""

    first_s: float = 0.1
    cap_s: float = 10.0
    _last_s: float = 0.0

    def next_s(self) -> float:
        self._last_s = min(self.cap_s, self._last_s * 2 or self.first_s)
        return self._last_s

    def reset(self) -> None:
        self._last_s = 0.0
