"""This module's actor carries out the protocol's decisions for one sub-domain."""

import asyncio
import contextlib
import logging
import math
from collections.abc import Callable, Mapping

from msgspec.structs import replace

from underway.api import SUBDOMAIN, Record, Subdomain, Wait, names
from underway.availability.barrier import wanted_barrier
from underway.availability.impl.departures import Departures
from underway.availability.impl.pausing import PoolPauser
from underway.availability.impl.routing import Routing
from underway.availability.interface import Standing
from underway.availability.protocol import decide, foreseen
from underway.availability.requests import ask_switchover, choose_active
from underway.availability.snapshot import Observation, Snapshot
from underway.availability.steps import Commit, Send
from underway.availability.timeline import AT_REST, Timeline
from underway.availability.timing import PauseProfile, Stopwatch
from underway.clusters.link import Agents, Heard, offered_tls
from underway.clusters.link.messages import Await, Call, EngineCall, PausePool, Redial, SetRoute
from underway.core import Backoff, Clock, Mailbox, Pace, Refused, Unavailable
from underway.core.kube import Conflict, Events, Manifest, Store, provided, urgent
from underway.drivers import Drivers, client_tls

_ROLE = "subdomain-operator"
_RECHECK_S = 0.5
_UNREPORTED = Pace(shortest_s=_RECHECK_S, longest_s=5.0, items_per_s=200)
"""All sub-domains wait at once for a new agent's reports, and each is woken by its own."""
_FORGOTTEN = Observation(revision=0, state=None, problem="its cluster has been forgotten", down_s=math.inf)


class FailoverControllerActor:
    def __init__(
        self,
        name: str,
        subdomains: Store[Subdomain],
        agents: Agents,
        drivers: Drivers,
        events: Events,
        clock: Clock,
        on_news: Callable[[], None],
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
        self._profile = PauseProfile()
        self._backoff = Backoff(first_s=0.02, cap_s=0.5)
        self._routing = Routing(agents)
        self._departures = Departures(agents)
        self._pauser = PoolPauser(agents, clock)
        self._waiting: Wait | None = None
        self._resting = False
        self._on_news = on_news
        self._in_sync: dict[str, bool] = {}

    def standing(self) -> Standing | None:
        snapshot = self._snapshot()
        problem = self._routing.problem()
        waiting = self._waiting or (
            Wait("Routing", problem, "underway status", patience_s=30) if problem else None
        )
        return Standing(snapshot, waiting, self._stopwatch.timed) if snapshot else None

    def wake(self) -> None:
        self._mailbox.wake()

    def nudge(self) -> None:
        if not self._resting:
            self.wake()

    async def amend(self, change: Commit) -> None:
        await self._mailbox.ask(lambda: self._commit(change))

    async def switch_over(self, target: str | None) -> Commit:
        return await self._request(lambda snapshot: ask_switchover(snapshot, target))

    async def fail_over(self, target: str | None, accept_loss: bool, site_down: bool) -> Commit:
        return await self._request(lambda snapshot: choose_active(snapshot, target, accept_loss, site_down))

    async def run(self) -> None:
        try:
            await self._mailbox.serve(self._turn)
        finally:
            self._routing.stop()

    async def _request(self, consider: Callable[[Snapshot], Commit]) -> Commit:
        async def job() -> Commit:
            if not (snapshot := self._snapshot()):
                raise Refused(f"{self._name} has not started yet")
            change = consider(snapshot)
            await self._commit(change)
            return change

        return await self._mailbox.ask(job)

    async def _turn(self) -> float | None:
        snapshot, self._resting = self._snapshot(), False
        if snapshot is None or not self._within_reach(snapshot.record):
            self._waiting = None
            return None
        # This record may be from a backup, which only those clusters could tell.
        if snapshot.record.clusters & self._agents.unheard():
            return _RECHECK_S
        in_sync = {
            engine: observation.in_sync_s is not None for engine, observation in snapshot.engines.items()
        }
        if in_sync != self._in_sync:
            self._in_sync = in_sync
            self._on_news()
        began_at, ahead = self._clock.now(), foreseen(snapshot)
        self._stopwatch.observe(ahead, began_at)
        try:
            match step := decide(snapshot):
                case Commit():
                    await self._commit(step)
                case Send(call=SetRoute(draining=True)) if await self._routing.forewarn(snapshot):
                    # Clients are still served, so this is no part of the pause's profile.
                    return 0
                case Send():
                    await self._send(step.call, ahead)
                    if step.then:
                        await self._commit(step.then)
                case _:
                    self._waiting = step
                    self._resting = step is None and _steady(snapshot)
                    count = self._subdomains.count()
                    if step and not snapshot.engines:
                        await self._ask_for_a_report(snapshot.record)
                        return _UNREPORTED.interval_s(count)
                    return _RECHECK_S if step else AT_REST.interval_s(count)
        except (Unavailable, Refused) as error:
            failure = Wait(
                "StepFailed", str(error), f"kubectl logs deployment/{names.MASTERS}", patience_s=30
            )
            if failure != self._waiting:
                logging.getLogger(_ROLE).warning("%s: %s", self._name, error, extra={"subdomain": self._name})
            self._waiting = failure
            await asyncio.sleep(self._backoff.next_s())
        else:
            self._waiting = None
            self._backoff.reset()
            if profile := self._profile.note(step, began_at, self._clock.now()):
                logging.getLogger(_ROLE).info("%s: %s", self._name, profile, extra={"subdomain": self._name})
        return 0

    async def _ask_for_a_report(self, record: Record) -> None:
        """Have a new agent turn to these engines first, if their clients may be held. Any call does that."""
        if record.phase in ("Switching", "FailingOver") and record.partner:
            engine = record.partner.engine
            with contextlib.suppress(Unavailable, Refused):
                await self._agents.call(record.cluster_of(engine) or "", Await(engine, position=0))

    def _snapshot(self) -> Snapshot | None:
        subdomain = self._subdomains.get(self._name)
        if subdomain is None or (record := subdomain.status.record) is None:
            return None
        now, driver = self._clock.now(), self._drivers[subdomain.spec.driver]
        heard = self._agents.engines(record)
        engines, failed = self._observations(record, heard, now), self._waiting
        tls = {name: each.report.tls for name, each in heard.items()}
        agents = map(self._agents.about, (names.HUB, *self._staying_members()))
        ending = (active := heard.get(record.active.engine)) is not None and active.report.ending
        pooled = subdomain.spec.pooled and record.phase == "Switching"
        pausing = self._pauser.pausing(record, ending) if pooled else None
        departure = self._departures.present(record, heard, self._routing.passage)
        return Snapshot(
            subdomain=self._name,
            record=record,
            engines=engines,
            addresses={name: each.report.address for name, each in heard.items() if each.report.address},
            detours={name: each.report.detours for name, each in heard.items()},
            tls=tls,
            routed=self._routing.routed(
                client_tls(driver, subdomain.spec), tls, record.barrier != "off", departure
            ),
            departure=departure,
            phase_s=min(self._timeline.phase_s(record, now), pausing.rested_s if pausing else math.inf),
            pausing=pausing,
            stopping=subdomain.deleting or record.parked,
            service_port=driver.port(subdomain.spec),
            self_fence_s=driver.self_fence_s(subdomain.spec),
            unresponsive_s=subdomain.spec.unresponsive_seconds,
            nodes={name: each.report.node for name, each in heard.items() if each.report.node},
            stored=self._timeline.stored(record),
            witnessed=self._timeline.witnessed,
            strangers=self._strangers(record) if record.phase == "Stopped" else (),
            barrier=wanted_barrier(
                record, subdomain.spec, driver, (e.report for e in heard.values()), agents
            ),
            failure=failed.message if failed and failed.reason == "StepFailed" else "",
        )

    def _staying_members(self) -> list[str]:
        return [each for each in self._agents.members() if self._agents.fate(each) != "forgotten"]

    def _strangers(self, record: Record) -> tuple[str, ...]:
        """List the clusters outside the record that are silent, or have seen a later record.

        A record from a backup does not name the clusters that engines have moved to since.
        """
        if self._timeline.witnessed:
            return ()
        agents = self._agents
        silent = set(self._staying_members())
        ahead = {
            each.cluster
            for each in agents.reports(self._name)
            if each.report.probe and each.report.probe.revision > record.revision
        }
        return tuple(sorted((silent - agents.connections().keys() | ahead) - record.clusters))

    async def _commit(self, change: Commit) -> None:
        subdomain = self._subdomains.get(self._name)
        if subdomain is None:
            raise Refused(f"{self._name} is gone")
        swap: list[Manifest] = [
            provided("/metadata/uid", subdomain.metadata.uid),
            provided("/status/record/revision", change.over),
            {"op": "replace", "path": "/status/record", "value": change.record},
        ]
        try:
            with urgent() if change.alarming else contextlib.nullcontext():
                await self._subdomains.patch_status(self._name, swap)
        except Conflict:
            await self._subdomains.refresh(self._name)
            raise
        tell = self._events.warning if change.alarming else self._events.normal
        tell(_ROLE, SUBDOMAIN, subdomain, change.reason, change.message)

    async def _send(self, call: Call, snapshot: Snapshot) -> None:
        if isinstance(call, SetRoute):
            await self._routing.send(self._with_tls(call), snapshot)
        elif isinstance(call, Redial):
            await self._departures.redial(call, snapshot.record)
        elif isinstance(call, PausePool):
            await self._pauser.pause(call, snapshot.record)
        else:
            assert isinstance(call, EngineCall)
            await self._agents.call(snapshot.record.cluster_of(call.engine) or "", call)

    def _with_tls(self, route: SetRoute) -> SetRoute:
        if (subdomain := self._subdomains.get(self._name)) is None:
            raise Refused(f"{self._name} is gone")
        driver, spec = self._drivers[subdomain.spec.driver], subdomain.spec
        return replace(route, tls=client_tls(driver, spec), offer=offered_tls(driver, spec))

    def _within_reach(self, record: Record) -> bool:
        here = self._agents.connections()
        return bool(here) and any(
            each in here or self._agents.fate(each) == "forgotten" for each in record.clusters
        )

    def _observations(self, record: Record, heard: Mapping[str, Heard], now: float) -> dict[str, Observation]:
        """Use only connected agents' reports. Another's may be recent, but no call could follow from it."""
        here = self._agents.connections()
        fresh = {name: each for name, each in heard.items() if each.cluster in here}
        lost = (home.engine for home in record.homes if self._agents.fate(home.cluster) == "forgotten")
        return self._timeline.observations(record, fresh, now) | dict.fromkeys(lost, _FORGOTTEN)


def _steady(snapshot: Snapshot) -> bool:
    return all((state := snapshot.usable(each)) and state.steady for each in snapshot.record.members)
