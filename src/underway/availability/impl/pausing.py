"""This module pauses one sub-domain's pool in every cluster, and remembers how a switchover's tries went."""

import asyncio
import math

from underway.api import Record
from underway.availability.snapshot import Pausing
from underway.clusters.link import Agents
from underway.clusters.link.messages import Admit, PausePool
from underway.core import Clock, Refused, Unavailable, alongside

_PATIENCE_S = 0.45
"""A router ends its pause by itself soon after this, so a later answer is no use."""


class PoolPauser:
    def __init__(self, agents: Agents, clock: Clock) -> None:
        self._agents = agents
        self._clock = clock
        self._switchover = 0
        self._first_at = self._last_at = -math.inf
        self._quiet = False

    def pausing(self, record: Record, hurried: bool) -> Pausing:
        if record.switching_at != self._switchover:
            return Pausing(hurried=hurried)
        return Pausing(
            quiet=self._quiet,
            tried_s=self._last_at - self._first_at,
            rested_s=self._clock.now() - self._last_at,
            hurried=hurried,
        )

    async def pause(self, call: PausePool, record: Record) -> None:
        if record.switching_at != self._switchover:
            self._first_at = self._clock.now()
        elif record.partner:
            # What the engines have prepared and checked has gone stale meanwhile.
            for engine in record.partner.engine, record.active.engine:
                await self._agents.call(record.cluster_of(engine) or "", Admit(engine, record.revision))
        agents = self._agents
        able = [each for each in agents.connections() if (about := agents.about(each)) and about.pools]
        self._quiet = True
        if able:
            async with alongside(*(self._busy(cluster, call) for cluster in able)) as asked:
                answered, late = await asyncio.wait(asked, timeout=_PATIENCE_S)
                self._quiet = not (late or any(each.result() for each in answered))
        self._switchover, self._last_at = record.switching_at, self._clock.now()

    async def _busy(self, cluster: str, call: PausePool) -> bool:
        """A cluster that cannot be asked holds up no switchover."""
        try:
            await self._agents.call(cluster, call)
        except Refused:
            return True
        except Unavailable:
            pass
        return False
