"""This module picks a `maxmemory` for an engine that has a memory limit and no setting of its own.

A fork may come to need as much as the data again, and what a follower has yet to read is on top of that.
"""

from underway.api import EngineSettings, amount
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.reading import Reading

_SHARES = (0.5, 0.7, 0.9)
"""These are shares of the limit.

The later ones are for larger data, which would else be evicted or frozen.
"""
_HEADROOM = 1.1
_SLACK = 0.98
"""A standby's copy of a full engine's data may be a little larger, and still does not get the next share."""
_STOCK_BUFFER = 256 * 2**20


class MemoryDefault:
    def __init__(self, settings: EngineSettings) -> None:
        given = settings.resources.limits.get("memory")
        self._limit = int(amount(given)) if given and "maxmemory" not in settings.config else 0
        self._own_buffer = "client-output-buffer-limit" in settings.config
        self._steps = [int(self._limit * share) for share in _SHARES]

    def commands(self, reading: Reading) -> list[Command]:
        """Adjust `maxmemory`. A standby ignores the setting, so there it follows what has been copied."""
        present, state = int(reading.info["maxmemory"]), reading.state
        source = state.posture.mode in ("open", "fenced")
        if not self._limit or state.loading or (source and present in self._steps):
            return []
        needed = reading.memory_used * (_HEADROOM if source else _SLACK)
        wanted = next((step for step in self._steps if step >= needed), self._steps[-1])
        if wanted == present:
            return []
        hard = min(self._limit // 4, _STOCK_BUFFER)
        buffer = () if self._own_buffer else ("client-output-buffer-limit", f"replica {hard} {hard // 4} 60")
        return [("CONFIG", "SET", "maxmemory", wanted, *buffer)]

    def warnings(self, maxmemory: int) -> tuple[str, ...]:
        if not self._limit or maxmemory not in self._steps[1:]:
            return ()
        return ("its data takes over half of its memory limit, so a full copy may get it killed; raise that",)
