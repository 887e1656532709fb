"""The actor that carries out the protocol's decisions for one sub-domain."""

import asyncio
import logging
from collections.abc import Callable

from underway.api import SUBDOMAIN, Subdomain, names
from underway.availability.interface import Standing
from underway.availability.protocol import decide
from underway.availability.requests import ask_switchover, choose_active
from underway.availability.snapshot import Routed, Snapshot
from underway.availability.steps import Commit, Send, Wait
from underway.availability.stopwatch import Stopwatch
from underway.availability.timeline import Timeline
from underway.core import Backoff, Clock, Mailbox, Refused, Unavailable
from underway.drivers import Drivers
from underway.kube import Conflict, Events, Manifest, Store
from underway.link import Agents, Call, SetRoute

_ROLE = "subdomain-operator"
_RECHECK_S = 0.5


class KeeperActor:
    def __init__(
        self,
        name: str,
        subdomains: Store[Subdomain],
        agents: Agents,
        drivers: Drivers,
        events: Events,
        clock: Clock,
    ) -> None:
        self._name = name
        self._subdomains = subdomains
        self._agents = agents
        self._drivers = drivers
        self._events = events
        self._clock = clock
        self._mailbox = Mailbox(f"{_ROLE}-{name}")
        self._timeline = Timeline()
        self._stopwatch = Stopwatch()
        self._backoff = Backoff(first_s=0.02, cap_s=0.5)
        self._routed: tuple[int | None, str | Routed] = None, Routed.UNKNOWN
        self._waiting: Wait | None = None

    def standing(self) -> Standing | None:
        snapshot = self._snapshot()
        return Standing(snapshot, self._waiting, self._stopwatch.timed) if snapshot else None

    def wake(self) -> None:
        self._mailbox.wake()

    async def amend(self, change: Commit) -> None:
        await self._mailbox.ask(lambda: self._commit(change))

    async def switch_over(self, target: str | None) -> Commit:
        return await self._request(lambda snapshot: ask_switchover(snapshot, target))

    async def fail_over(self, target: str | None, accept_loss: bool) -> Commit:
        return await self._request(lambda snapshot: choose_active(snapshot, target, accept_loss))

    async def run(self) -> None:
        await self._mailbox.serve(self._turn)

    async def _request(self, consider: Callable[[Snapshot], Commit]) -> Commit:
        async def job() -> Commit:
            if not (snapshot := self._snapshot()):
                raise Refused(f"{self._name} has not started yet")
            change = consider(snapshot)
            await self._commit(change)
            return change

        return await self._mailbox.ask(job)

    async def _turn(self) -> float | None:
        snapshot = self._snapshot()
        if snapshot is None or self._agents.connection(names.HUB) is None:
            return None
        self._stopwatch.observe(snapshot, self._clock.now())
        try:
            match step := decide(snapshot):
                case Commit():
                    await self._commit(step)
                case Send():
                    await self._send(step.call)
                    if step.then:
                        await self._commit(step.then)
                case _:
                    self._waiting = step
                    return _RECHECK_S if step else None
        except (Unavailable, Refused) as error:
            failure = Wait(
                "StepFailed", str(error), f"kubectl logs deployment/{names.MASTERS}", patience_s=30
            )
            if failure != self._waiting:
                logging.getLogger(_ROLE).warning("%s: %s", self._name, error)
            self._waiting = failure
            await asyncio.sleep(self._backoff.next_s())
        else:
            self._waiting = None
            self._backoff.reset()
        return 0

    def _snapshot(self) -> Snapshot | None:
        subdomain = self._subdomains.get(self._name)
        if subdomain is None or (record := subdomain.status.record) is None:
            return None
        now, driver = self._clock.now(), self._drivers[subdomain.spec.driver]
        heard = self._agents.engines(self._name)
        connection, routed = self._routed
        return Snapshot(
            subdomain=self._name,
            record=record,
            engines=self._timeline.sights(record, heard, now),
            addresses={name: each.report.address for name, each in heard.items() if each.report.address},
            # A new connection may lead to an agent that has not heard the last route.
            routed=routed if connection == self._agents.connection(names.HUB) else Routed.UNKNOWN,
            phase_s=self._timeline.phase_s(record, now),
            stopping=subdomain.deleting,
            service_port=driver.port(subdomain.spec),
            self_fence_s=driver.self_fence_s(subdomain.spec),
        )

    async def _commit(self, change: Commit) -> None:
        subdomain = self._subdomains.get(self._name)
        if subdomain is None:
            raise Refused(f"{self._name} is gone")
        swap: list[Manifest] = [
            {"op": "test", "path": "/metadata/uid", "value": subdomain.metadata.uid},
            {"op": "test", "path": "/status/record/revision", "value": change.record.revision - 1},
            {"op": "replace", "path": "/status/record", "value": change.record},
        ]
        try:
            await self._subdomains.patch_status(self._name, swap)
        except Conflict:
            await self._subdomains.refresh(self._name)
            raise
        tell = self._events.warning if change.alarming else self._events.normal
        tell(_ROLE, SUBDOMAIN, subdomain, change.reason, change.message)

    async def _send(self, call: Call) -> None:
        if not isinstance(call, SetRoute):
            await self._agents.call(names.HUB, call)
            return
        connection = self._agents.connection(names.HUB)
        self._routed = None, Routed.UNKNOWN
        await self._agents.call(names.HUB, call)
        self._routed = connection, call.address or Routed.HELD
