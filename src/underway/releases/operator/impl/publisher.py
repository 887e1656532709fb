"""This module writes a Release's status, and only when the status has changed."""

from collections.abc import Callable
from functools import partial

from underway.api import Finding, Release, Run, Wait, timestamp
from underway.core import Clock
from underway.core.kube import Store, conditions_change, provided
from underway.releases.operator.findings import findings_before, findings_of


class Publisher:
    def __init__(self, releases: Store[Release], clock: Clock) -> None:
        self._releases = releases
        self._clock = clock

    async def of_run(self, release: Release, run: Run, wait: Wait | None) -> Release:
        return await self._publish(release, run, wait, partial(findings_of, run, wait))

    async def of_ended(self, release: Release, run: Run, matching: Finding | None) -> Release:
        return await self._publish(release, run, None, partial(findings_of, run, None, matching=matching))

    async def before_run(self, release: Release, wait: Wait, resolved: bool) -> Release:
        findings = partial(findings_before, wait, resolved)
        return await self._publish(release, release.status.run, wait, findings)

    async def _publish(
        self, release: Release, run: Run | None, wait: Wait | None, findings: Callable[[bool], list[Finding]]
    ) -> Release:
        before, generation, date = release.status, release.metadata.generation, self._clock.date()
        waiting = wait.recorded(before.waiting, date) if wait else None
        overdue = waiting is not None and waiting.deadline <= timestamp(date)
        change = conditions_change(
            before,
            generation,
            findings(overdue),
            date,
            version=run.version if run and run.outcome == "Applied" else before.version,
            run=run,
            waiting=waiting,
        )
        if not change:
            return release
        # A step rests on the very object that was read, with its pause and its abort.
        same = provided("/metadata/resourceVersion", release.metadata.resource_version)
        return await self._releases.patch_status(release.name, [same, *change])
