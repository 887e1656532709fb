"""This module keeps an engine within its memory, and tells when that is full."""

import asyncio
import math
from collections.abc import Mapping

from underway.api import EngineSettings, amount
from underway.drivers.state import Obstacle
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.reading import Reading
from underway.drivers.valkey.settings import BUFFER_LIMITS, CLIENT_LIMIT

_SHARES = (0.5, 0.7, 0.9)
"""These are shares of the limit.

The later ones are for larger data, which would else be evicted or frozen.
"""
_HEADROOM = 1.1
_SLACK = 0.98
"""A standby's copy of a full engine's data may be a little larger, and still does not get the next share."""
_STOCK_BUFFER = 256 * 2**20

_NEARLY_FULL = 0.9
_REFUSING_S = 3.0

_CLIENT_SHARE = 0.1
_WITHOUT_MAXMEMORY = 256 * 2**20


class MemoryDefault:
    """This class picks a `maxmemory` for an engine that has a memory limit and no setting of its own.

    A fork may come to need as much as the data again, and what a follower has yet to read is on top of that.
    """

    def __init__(self, settings: EngineSettings) -> None:
        given = settings.resources.limits.get("memory")
        self._limit = int(amount(given)) if given and "maxmemory" not in settings.config else 0
        self._steps = [int(self._limit * share) for share in _SHARES]

    def commands(self, reading: Reading) -> list[Command]:
        """Adjust `maxmemory`. A standby ignores the setting, so there it follows what has been copied."""
        present, state = int(reading.info["maxmemory"]), reading.state
        source = state.posture.mode in ("open", "fenced")
        if not self._limit or state.loading or (source and present in self._steps):
            return []
        needed = reading.memory_used * (_HEADROOM if source else _SLACK)
        wanted = next((step for step in self._steps if step >= needed), self._steps[-1])
        return [] if wanted == present else [("CONFIG", "SET", "maxmemory", wanted)]

    def among(self, defaults: Mapping[str, str]) -> dict[str, str]:
        """Return the defaults with a follower's buffer that fits, and without what `commands` sets."""
        if not self._limit:
            return dict(defaults)
        hard = min(self._limit // 4, _STOCK_BUFFER)
        others = {name: value for name, value in defaults.items() if name != "maxmemory"}
        return others | {BUFFER_LIMITS: f"replica {hard} {hard // 4} 60"}

    def warnings(self, maxmemory: int) -> tuple[str, ...]:
        if not self._limit or maxmemory not in self._steps[1:]:
            return ()
        return ("its data takes over half of its memory limit, so a full copy may get it killed; raise that",)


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


def bound_clients(reading: Reading, settings: EngineSettings | None) -> list[Command]:
    """Limit clients to more than they hold already, so that only one that goes on sending is closed.

    Valkey goes on reading from a paused client, and counts that as used memory. A bulk load would have a
    fenced engine killed, or have all of its data evicted if the fence is lifted. Past the limit, Valkey
    closes the client that holds the most, none of whose waiting commands has been applied.
    """
    if settings is None or CLIENT_LIMIT in settings.config:
        return []
    room = int(int(reading.info["maxmemory"]) * _CLIENT_SHARE) or _WITHOUT_MAXMEMORY
    return [("CONFIG", "SET", CLIENT_LIMIT, int(reading.info["mem_clients_normal"]) + room)]


def unbound_clients(settings: EngineSettings | None) -> list[Command]:
    return [("CONFIG", "SET", CLIENT_LIMIT, 0)] if settings and CLIENT_LIMIT not in settings.config else []
