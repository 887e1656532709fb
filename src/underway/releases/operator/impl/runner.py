"""This module takes the steps of the one run that is under way."""

import contextlib

from underway.api import RELEASE, Release, Run, Target, Wait
from underway.clusters.link.upgrades import LookAtNodes, NodesReport, Outcome
from underway.core import Clock, Refused, Unavailable
from underway.core.kube import Events
from underway.releases.operator.decide import decide
from underway.releases.operator.gates import RESTING
from underway.releases.operator.impl.inventory import Inventory
from underway.releases.operator.impl.pins import Pins
from underway.releases.operator.impl.preflight import AGAIN_S
from underway.releases.operator.impl.publisher import Publisher
from underway.releases.operator.impl.reservations import Reservations
from underway.releases.operator.situation import Ask, Note, Reserve, Situation
from underway.releases.operator.stages import NodeStage, present_stage

ROLE = "release-operator"

_NODES_S = 0.25
_CHARTS_S = 1.0
_RESTING_S = 5.0


class Runner:
    def __init__(
        self,
        inventory: Inventory,
        reservations: Reservations,
        pins: Pins,
        publisher: Publisher,
        events: Events,
        clock: Clock,
    ) -> None:
        self._inventory = inventory
        self._reservations = reservations
        self._pins = pins
        self._publisher = publisher
        self._events = events
        self._clock = clock
        self._restore_at = 0.0

    async def step(self, release: Release, run: Run) -> float:
        """Take one step of the run, and return how long the next step may wait."""
        try:
            nodes, refusal = await self._nodes(run), ""
        except Refused as error:
            nodes, refusal = None, str(error)
        step = decide(
            Situation(
                release=release,
                run=run,
                target=await self._target(release, run),
                nodes=nodes,
                refusal=refusal,
                tenants=self._inventory.tenants(),
                unapplied=self._inventory.unapplied(),
                clusters=self._inventory.clusters(),
                connected=self._inventory.agents.connections().keys(),
                departing=self._inventory.departing(),
                date=self._clock.date(),
            )
        )
        if isinstance(step, Reserve):
            await self._reservations.change(release.name, step.wanted)
            return 0
        if isinstance(step, Ask) and step.first:
            release = await self._store(release, step.first)
        result = await self._ask(step) if isinstance(step, Ask) else step
        if isinstance(result, Wait):
            await self._publisher.of_run(release, run, result)
            if result.reason in RESTING:
                return _RESTING_S
            return _NODES_S if isinstance(step, Wait) or result.reason == "Clearing" else _CHARTS_S
        if result:
            await self._store(release, result)
        return 0

    async def _ask(self, step: Ask) -> Note | Wait | None:
        agents = self._inventory.agents
        if step.judge is None:
            await agents.call(step.cluster, step.call)
            return step.then
        # An error is judged like any other wait, so that one which lasts meets the same deadline.
        try:
            outcome = await agents.ask(step.cluster, step.call, Outcome)
        except (Refused, Unavailable) as error:
            outcome = Outcome("InProgress", str(error))
        return step.judge(outcome)

    async def _store(self, release: Release, note: Note) -> Release:
        release = await self._publisher.of_run(release, note.run, None)
        if note.reason:
            say = self._events.warning if note.reason in ("Failed", "Aborted") else self._events.normal
            say(ROLE, RELEASE, release, note.reason, note.message)
        return release

    async def _nodes(self, run: Run) -> NodesReport | None:
        stage, agents = present_stage(run), self._inventory.agents
        if isinstance(stage, NodeStage) and stage.cluster.name in agents.connections():
            return await agents.ask(stage.cluster.name, LookAtNodes(), NodesReport)
        return None

    async def _target(self, release: Release, run: Run) -> Target | None:
        target = await self._pins.read(release, run.digest)
        if target is None and self._clock.now() >= self._restore_at:
            self._restore_at = self._clock.now() + AGAIN_S
            with contextlib.suppress(Unavailable):
                return await self._pins.restore(release, run)
        return target
