"""This module makes each retry wait longer than the last."""

import asyncio
import math
from dataclasses import dataclass


@dataclass
class Backoff:
    """The delay doubles from `first_s` up to `cap_s`. It begins again after `steady_s` without a failure."""

    first_s: float = 0.1
    cap_s: float = 10.0
    steady_s: float | None = None
    _last_s: float = 0.0
    _failed_at: float = -math.inf

    def next_s(self) -> float:
        if self.steady_s:
            now = asyncio.get_running_loop().time()
            if now - self._failed_at > self.steady_s + self._last_s:
                self.reset()
            self._failed_at = now
        self._last_s = min(self.cap_s, self._last_s * 2 or self.first_s)
        return self._last_s

    def reset(self) -> None:
        self._last_s = 0.0
