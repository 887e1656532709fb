"""The engine-health-checker checks an engine's pod, followers, memory, disk and speed.

The checker only reports. The subdomain-health-checker decides what a restart can cure.
"""

import asyncio
import contextlib
import math
import random
from collections.abc import Callable
from dataclasses import dataclass

from underway.agent.engine.impl.children import components, pod_name
from underway.agent.engine.impl.disk import DISK_SCRIPT, read_disk
from underway.agent.engine.impl.tasks import run_script
from underway.agent.engine.impl.view import Control
from underway.api import ENGINE, Engine, amount
from underway.core import Clock, Pace, Refused, Unavailable
from underway.core.kube import Events, Kube, Store
from underway.drivers import Vitals

ROLE = "engine-health-checker"

FULL = 0.9
SLOW_S = 0.5

_EVERY = Pace(shortest_s=5.0, longest_s=30.0, items_per_s=60)
_DISK_EVERY = Pace(shortest_s=60.0, longest_s=600.0, items_per_s=3)
_DISK_S = 10.0


@dataclass(frozen=True, kw_only=True)
class Readings:
    lost_pod: bool = False
    loading: bool = False
    vitals: Vitals | None = None
    """This is None if the engine does not answer."""
    expected_followers: int = 0
    slowest_answer_s: float = 0.0
    container_memory: int | None = None
    disk_used: float | None = None


def ailments(readings: Readings) -> set[str]:
    """Return the ailments that the readings show.

    Their wording has no figures that move, so that the status is not written over and over.
    """
    vitals, found = readings.vitals, set()
    if readings.disk_used is not None and readings.disk_used >= FULL:
        found.add(f"its volume is over {FULL:.0%} full")
    if readings.lost_pod:
        return found | {"its pod does not run"}
    if vitals is None:
        return found if readings.loading else found | {"it does not answer"}
    limit = min(filter(None, (vitals.memory_limit, readings.container_memory)), default=None)
    setting = "config.maxmemory" if limit == vitals.memory_limit else "resources.limits.memory"
    checks = {
        "a standby that should follow it is not connected": vitals.followers < readings.expected_followers,
        f"its memory is over {FULL:.0%} full; raise {setting}": (
            limit is not None and vitals.memory_used >= FULL * limit
        ),
        "it cannot write to its volume": vitals.storage_failing,
        f"it takes over {SLOW_S:g} s to answer": readings.slowest_answer_s > SLOW_S,
    }
    return found | set(vitals.warnings) | {ailment for ailment, present in checks.items() if present}


def _planned_start(engine: Engine) -> bool:
    """Return whether the engine's components are going through a planned start.

    They take so long to stop and start in turn that two readings in a row would find them ailing.
    """
    return not engine.status.losses and len(engine.status.components) < len(components(engine))


class HealthChecker:
    def __init__(
        self,
        name: str,
        control: Control,
        kube: Kube,
        engines: Store[Engine],
        events: Events,
        clock: Clock,
        on_change: Callable[[], None],
    ) -> None:
        self._name = name
        self._control = control
        self._kube = kube
        self._engines = engines
        self._events = events
        self._clock = clock
        self._on_change = on_change
        self._disk_used: float | None = None
        self._disk_read_at = -math.inf
        self._joins = 0
        self.ailments: tuple[str, ...] = ()

    async def run(self) -> None:
        before: set[str] = set()
        # A new leader starts all the checkers at once, so each waits a random time.
        await asyncio.sleep(random.uniform(0, _EVERY.interval_s(self._engines.count()) - _EVERY.shortest_s))
        while True:
            await asyncio.sleep(_EVERY.interval_s(self._engines.count()))
            if engine := self._engines.get(self._name):
                now = set() if _planned_start(engine) else ailments(await self._read(engine))
                # An ailment must show twice in a row, so that a restart or a slow answer raises no alarm.
                self._conclude(engine, tuple(sorted(now & before)))
                before = now

    def _conclude(self, engine: Engine, found: tuple[str, ...]) -> None:
        for ailment in set(found) - set(self.ailments):
            self._events.warning(ROLE, ENGINE, engine, "Ailing", ailment)
        if found != self.ailments:
            self.ailments = found
            self._on_change()

    async def _read(self, engine: Engine) -> Readings:
        if engine.status.phase not in ("Running", "Starting"):
            return Readings(lost_pod=True)
        vitals, slowest_s = None, 0.0
        with contextlib.suppress(Unavailable, Refused):
            slowest_s = await self._control.take_slowest_s()
            vitals = await self._control.vitals()
        # A user's own image may have no `df`. Such an engine can warn of its disk itself.
        if not components(engine) and self._disk_is_due(engine):
            self._disk_read_at, self._joins = self._clock.now(), self._control.view().joins
            await self._look_at_disk(engine)
        view, limit = self._control.view(), engine.spec.resources.limits.get("memory")
        return Readings(
            loading=view.loading,
            vitals=vitals,
            expected_followers=view.followers,
            slowest_answer_s=slowest_s,
            container_memory=int(amount(limit)) if limit else None,
            disk_used=self._disk_used,
        )

    def _disk_is_due(self, engine: Engine) -> bool:
        """Return whether it is time to read the disk again.

        The disk is read sooner while a person may be making room, and wants to see that it has worked.
        """
        watched = engine.status.set_aside or (self._disk_used or 0) >= FULL
        every_s = _DISK_EVERY.interval_s(self._engines.count()) / (6 if watched else 1)
        return self._control.view().joins != self._joins or self._clock.now() >= self._disk_read_at + every_s

    async def _look_at_disk(self, engine: Engine) -> None:
        self._disk_used = None
        with contextlib.suppress(Unavailable, Refused):
            output = await run_script(self._kube, pod_name(self._name), DISK_SCRIPT, _DISK_S)
            self._disk_used, kept = read_disk(output)
            if kept != engine.status.set_aside:
                await self._engines.patch_status(self._name, {"status": {"setAside": kept}})
