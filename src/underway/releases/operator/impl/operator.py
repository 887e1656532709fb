"""The release-operator runs one Release at a time. The others queue by age."""

import asyncio
from collections.abc import Callable

from underway.api import RELEASE, Release, Run, Wait, names
from underway.core import Mailbox, Refused, Unavailable
from underway.core.kube import Events, Retries, Store, holding
from underway.releases.operator.checks import Cleared
from underway.releases.operator.findings import GIVEN_UP, OBJECTION, UNREADABLE, last_applied
from underway.releases.operator.impl.auditor import AUDIT_S, Auditor
from underway.releases.operator.impl.pins import Pins
from underway.releases.operator.impl.preflight import Preflight
from underway.releases.operator.impl.publisher import Publisher
from underway.releases.operator.impl.reservations import Reservations
from underway.releases.operator.impl.runner import ROLE, Runner
from underway.releases.operator.situation import is_for, is_given_up, retry_request

_CHECKING_S = 0.5
_REFUSED_S = 5.0
_QUEUED_S = 86_400


class ReleaseOperator:
    def __init__(
        self,
        releases: Store[Release],
        runner: Runner,
        reservations: Reservations,
        new_preflight: Callable[[], Preflight],
        pins: Pins,
        auditor: Auditor,
        publisher: Publisher,
        events: Events,
    ) -> None:
        self._releases = releases
        self._runner = runner
        self._reservations = reservations
        self._new_preflight = new_preflight
        self._pins = pins
        self._auditor = auditor
        self._publisher = publisher
        self._events = events
        self._mailbox = Mailbox(ROLE)
        self._retries = Retries(cap_s=2)
        self._preflights: dict[tuple[str, int, str], Preflight] = {}

    async def run(self) -> None:
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(self._mailbox.serve(self._turn))
            async for _ in self._releases.changes():
                self._mailbox.wake()

    async def _turn(self) -> float | None:
        releases = sorted(
            self._releases.all(), key=lambda each: (each.metadata.creation_timestamp, each.name)
        )
        ahead = next(filter(_under_way, releases), None)
        waits_s = [await self._guarded(ahead, None) if ahead else await self._let_spares_go()]
        for release in releases:
            if not _under_way(release):
                waits_s.append(await self._guarded(release, ahead))
                now = self._releases.get(release.name)
                ahead = ahead or (now if now and _holds_the_turn(now) else None)
        for key in self._preflights.keys() - set(map(_key, releases)):
            del self._preflights[key]
        return min((each for each in waits_s if each is not None), default=None)

    async def _let_spares_go(self) -> float | None:
        """A Release that was aborted, or deleted by force, has left its sub-domains waiting for it."""
        try:
            await self._reservations.withdraw_all()
        except (Refused, Unavailable):
            return _REFUSED_S
        return None

    async def _guarded(self, release: Release, ahead: Release | None) -> float | None:
        async with self._retries.reporting(lambda error: self._report(release.name, error)):
            wait_s = await self._attend(release, ahead)
            self._retries.reset()
            return wait_s
        return 0

    async def _attend(self, release: Release, ahead: Release | None) -> float | None:
        run = release.status.run
        # Deleting a Release must not leave a node half done.
        held, under_way = names.FINALIZER in release.metadata.finalizers, _under_way(release)
        if held != under_way and (held or not release.deleting):
            await self._releases.patch(release.name, holding(release, under_way))
            return 0
        if run and under_way:
            return await self._runner.step(release, run)
        if release.deleting:
            return None
        if run and is_for(release, run) and (run.outcome == "Applied" or is_given_up(release)):
            return await self._rest(release, run)
        if is_given_up(release):
            retry = f"underway retry release/{release.name}"
            wait = Wait(GIVEN_UP, "it was given up before it began", retry, patience_s=0)
        elif ahead:
            message = f"it waits until {ahead.name} is applied or aborted"
            wait = Wait("Queued", message, "underway status", _QUEUED_S)
        else:
            return await self._prepare(release)
        await self._publisher.before_run(release, wait, resolved=False)
        return None

    async def _rest(self, release: Release, run: Run) -> float | None:
        releases = self._releases.all()
        last = None if any(map(_under_way, releases)) else last_applied(releases)
        audited = last is not None and last.name == release.name
        matching = await self._auditor.finding(release, run) if audited else None
        before = release.status.condition(matching.type) if matching else None
        await self._publisher.of_ended(release, run, matching)
        if matching and matching.holds is False and not (before and before.message == matching.message):
            self._events.warning(ROLE, RELEASE, release, matching.reason, matching.message)
        return AUDIT_S if audited else None

    async def _prepare(self, release: Release) -> float:
        preflight = self._preflights.setdefault(_key(release), self._new_preflight())
        if not release.status.conditions or release.status.observed_generation != release.metadata.generation:
            reading = Wait("Checking", "reading the manifest", "underway status", 300)
            release = await self._publisher.before_run(release, reading, resolved=False)
        result = await preflight.advance(release)
        if isinstance(result, Cleared):
            await self._pins.keep(release, result.run.digest, result.target)
            await self._publisher.of_run(release, result.run, None)
            del self._preflights[_key(release)]
            order = ", ".join(each.name for each in result.run.clusters)
            self._events.normal(ROLE, RELEASE, release, "Begun", f"taking {order} to {result.run.version}")
            if extensions := ", ".join(result.target.extensions):
                message = f"these systemd extensions are not installed by a Release: {extensions}"
                self._events.warning(ROLE, RELEASE, release, "ExtensionsLeftOut", message)
            return 0
        refused, said = result.reason in (UNREADABLE, OBJECTION), release.status.waiting
        await self._publisher.before_run(release, result, preflight.resolved)
        if refused and not (said and said.message == result.message):
            self._events.warning(ROLE, RELEASE, release, result.reason, result.message)
        return _REFUSED_S if refused else _CHECKING_S

    async def _report(self, name: str, error: Exception) -> None:
        wait = Wait("StepFailed", str(error), f"kubectl logs deployment/{names.MASTERS}", patience_s=600)
        if (release := self._releases.get(name)) is None:
            return
        if (run := release.status.run) and _under_way(release):
            await self._publisher.of_run(release, run, wait)
        elif preflight := self._preflights.get(_key(release)):
            await self._publisher.before_run(release, wait, preflight.resolved)


def _key(release: Release) -> tuple[str, int, str]:
    return release.metadata.uid, release.metadata.generation, retry_request(release)


def _under_way(release: Release) -> bool:
    return release.status.run is not None and release.status.run.outcome is None


def _holds_the_turn(release: Release) -> bool:
    """Return whether the Release makes later ones queue. One that is refused holds up no other."""
    applied = release.status.condition("Applied")
    pending = applied is not None and applied.reason == "Pending" and not release.deleting
    return pending or _under_way(release)
