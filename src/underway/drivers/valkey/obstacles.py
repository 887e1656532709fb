"""This module tells from a probe why an application could not write."""

import asyncio
import math

from underway.drivers.state import Obstacle
from underway.drivers.valkey.reading import Reading

_NEARLY_FULL = 0.9
_REFUSING_S = 3.0


def storage_obstacle(answer: object) -> Obstacle | None:
    """Interpret the answer to a `PING`, which Valkey refuses whenever its storage makes it refuse writes."""
    text = str(answer)
    if "MISCONF" not in text:
        return None
    if "No space left" in text or "quota exceeded" in text.lower():
        return Obstacle("DiskFull", "its volume is full")
    if "AOF" in text:
        return Obstacle("StorageFailing", f"it cannot write to its volume ({text.rpartition(': ')[2]})")
    return Obstacle("StorageFailing", "it cannot write the snapshot that `save` asks for, and refuses writes")


class MemoryWatch:
    def __init__(self) -> None:
        self._refusals: int | None = None
        self._refused_at = -math.inf

    def obstacle(self, reading: Reading) -> Obstacle | None:
        """Report full memory.

        A command counts towards the limit while it is there, so a full engine may be just under it.
        """
        now, refusals = asyncio.get_running_loop().time(), reading.refusals("OOM")
        if self._refusals is not None and refusals > self._refusals:
            self._refused_at = now
        self._refusals = refusals
        limit = int(reading.info["maxmemory"]) * (_NEARLY_FULL if now < self._refused_at + _REFUSING_S else 1)
        if limit and reading.memory_used > limit and not _can_evict(reading):
            return Obstacle("MemoryFull", "it has reached `maxmemory`, and refuses writes that need more")
        return None


def _can_evict(reading: Reading) -> bool:
    policy = reading.info["maxmemory_policy"]
    databases = [counts for field, counts in reading.info.items() if field.startswith("db")]
    if policy.startswith("volatile"):
        return any(",expires=0," not in counts for counts in databases)
    return policy.startswith("allkeys") and bool(databases)
