"""This module performs a failover that a person forces while the hub is gone.

The agent upholds that failover until the hub is back.
"""

import logging
from collections.abc import Callable, Mapping

from underway.agent.engine import EngineResourceOperator
from underway.api import EPOCHS_PER_GENERATION, REVISIONS_PER_GENERATION, Forced
from underway.availability import Outcome
from underway.clusters.link import offered_tls
from underway.clusters.link.messages import Assume, EngineReport, SetRoute, WriteStamp
from underway.core import Clock, Mailbox, Refused, Unavailable
from underway.drivers import CLOSED, Drivers, EngineState, Posture, Stamp
from underway.router import Routers

_ALONE = Posture("open")
_RECHECK_S = 0.25


class ForcedFailover:
    def __init__(
        self,
        engines: EngineResourceOperator,
        routers: Routers,
        drivers: Drivers,
        linked: Callable[[], bool],
        clock: Clock,
    ) -> None:
        self._engines = engines
        self._routers = routers
        self._drivers = drivers
        self._linked = linked
        self._clock = clock
        self._mailbox = Mailbox("forced-failover")
        self._closed_at: dict[tuple[str, Forced], float] = {}
        self._routed: dict[str, Forced] = {}

    async def force(self, subdomain: str, engine: str | None) -> Outcome:
        """Force a failover, and return how far it has got. The call can be repeated."""
        return await self._mailbox.ask(lambda: self._force(subdomain, engine))

    async def run(self) -> None:
        await self._mailbox.serve(self._turn)

    def _reports(self, subdomain: str) -> dict[str, EngineReport]:
        found = (self._engines.report(name) for name in sorted(self._engines.names()))
        return {
            each.engine: each
            for each in found
            if isinstance(each, EngineReport) and each.spec.subdomain == subdomain
        }

    async def _force(self, subdomain: str, engine: str | None) -> Outcome:
        reports = self._reports(subdomain)
        for each in reports.values():
            if each.forced and engine in (None, each.engine):
                return Outcome(each.engine, each.forced.epoch, self._routed.get(each.engine) == each.forced)
        if self._linked():
            raise Refused("this cluster is connected to the hub; run the command against the hub's context")
        engine, stamp = _choose(subdomain, reports, engine)
        seen = (each.probe.revision // REVISIONS_PER_GENERATION for each in reports.values() if each.probe)
        forced = Forced(
            generation=1 + max(stamp.epoch // EPOCHS_PER_GENERATION, *seen), identity=stamp.identity
        )
        await self._engines.force(engine, forced)
        return Outcome(engine, forced.epoch, False)

    async def _turn(self) -> float | None:
        pending = self._engines.forced()
        for report in pending:
            try:
                await self._uphold(report)
            except (Unavailable, Refused) as error:
                about = {"subdomain": report.spec.subdomain, "engine": report.engine}
                logging.getLogger("topology-agent").warning("%s: %s", report.engine, error, extra=about)
        return _RECHECK_S if pending else None

    async def _uphold(self, own: EngineReport) -> None:
        forced, engine, state = own.forced, own.engine, _state(own)
        if forced is None or state is None or state.stamp is None or state.stamp.identity != forced.identity:
            return
        reports = self._reports(own.spec.subdomain)
        if any(each.forced and each.forced.generation > forced.generation for each in reports.values()):
            return
        for name, report in reports.items():
            wanted = _ALONE if name == engine and self._may_open(own, forced, state) else CLOSED
            seen, probe = _state(report), report.probe
            if seen and probe and (seen.posture, probe.revision) != (wanted, forced.revision):
                await self._engines.perform(Assume(name, forced.revision, seen.incarnation, wanted))
        if state.posture != _ALONE:
            return
        if state.stamp.epoch != forced.epoch:
            stamp = Stamp(forced.identity, forced.epoch)
            await self._engines.perform(WriteStamp(engine, forced.revision, state.incarnation, stamp))
        if self._routed.get(engine) != forced:
            driver = self._drivers[own.spec.driver]
            await self._routers.perform(
                SetRoute(
                    own.spec.subdomain,
                    forced.identity,
                    forced.revision,
                    driver.port(own.spec),
                    own.address,
                    offer=offered_tls(driver, own.spec),
                    encrypted=own.tls,
                )
            )
            await self._routers.read_from_active(own.spec.subdomain)
            self._routed[engine] = forced

    def _may_open(self, own: EngineReport, forced: Forced, state: EngineState) -> bool:
        """Return whether the engine is open, or has been closed for the whole fencing timeout.

        If the old active lives after all, and this engine was its partner, the old active has fenced itself
        by then.
        """
        if state.posture.mode != "closed":
            return state.posture.mode == "open"
        closed_at = self._closed_at.setdefault((own.engine, forced), self._clock.now())
        return self._clock.now() - closed_at > self._drivers[own.spec.driver].self_fence_s(own.spec)


def _state(report: EngineReport) -> EngineState | None:
    state = report.probe.state if report.probe else None
    return state if state and not state.loading else None


def _choose(subdomain: str, reports: Mapping[str, EngineReport], named: str | None) -> tuple[str, Stamp]:
    if not reports or (named and named not in reports):
        raise Refused(
            f"this cluster has no engine {named or f'of {subdomain}'}; it has {', '.join(reports) or 'none'}"
        )
    states = {name: state for name, report in reports.items() if (state := _state(report))}
    if serving := next((name for name, state in states.items() if state.writable), None):
        raise Refused(f"{serving} is taking writes in this cluster, so there is nothing to fail over")
    holders = [
        (state.stamp.epoch, state.position, state.posture.mode == "open", name, state.stamp)
        for name, state in states.items()
        if state.stamp and named in (None, name)
    ]
    if not holders:
        raise Refused(f"{named or f'every engine of {subdomain} here'} is down, loading or blank")
    return max(holders)[-2:]
