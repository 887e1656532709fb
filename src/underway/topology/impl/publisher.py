"""Writes a Subdomain's status, and only when it has changed."""

from collections.abc import Mapping
from datetime import datetime, timedelta

from msgspec.structs import replace

from underway.api import SUBDOMAIN, Subdomain, Waiting, conditions, timestamp
from underway.availability import Wait
from underway.core import Clock
from underway.kube import Events, Store, status_change
from underway.topology.findings import members, progress, subdomain_findings
from underway.topology.rollout import Rollout


class StatusPublisher:
    def __init__(self, subdomains: Store[Subdomain], events: Events, clock: Clock) -> None:
        self._subdomains = subdomains
        self._events = events
        self._clock = clock

    async def publish(
        self, subdomain: Subdomain, rollout: Rollout | None, clusters: Mapping[str, str], wait: Wait | None
    ) -> None:
        before, generation, date = subdomain.status, subdomain.metadata.generation, self._clock.date()
        waiting = _waiting(subdomain, wait, date) if wait else None
        overdue = waiting is not None and waiting.deadline <= timestamp(date)
        findings = subdomain_findings(rollout, wait, overdue) if rollout else progress(wait, overdue)
        after = replace(
            before,
            observed_generation=generation,
            conditions=conditions(findings, before, generation, date),
            engines=members(rollout, clusters) if rollout else (),
            waiting=waiting,
        )
        if change := status_change(before, after):
            await self._subdomains.patch_status(subdomain.name, change)
            if wait and overdue and not before.holds("Stalled", generation):
                self._events.warning("subdomain-operator", SUBDOMAIN, subdomain, wait.reason, wait.message)


def _waiting(subdomain: Subdomain, wait: Wait, date: datetime) -> Waiting:
    """The same wait keeps its start, across leaders too. A new spec starts it again."""
    status, old = subdomain.status, subdomain.status.waiting
    same_spec = status.observed_generation == subdomain.metadata.generation
    if old and same_spec and (old.reason, old.next) == (wait.reason, wait.next):
        date = datetime.fromisoformat(old.since)
    deadline = date + timedelta(seconds=wait.patience_s)
    return Waiting(
        reason=wait.reason,
        message=wait.message,
        since=timestamp(date),
        deadline=timestamp(deadline),
        next=wait.next,
    )
