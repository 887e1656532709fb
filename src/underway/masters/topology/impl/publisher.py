"""This module writes a Subdomain's status, and only when the status has changed."""

from dataclasses import dataclass
from datetime import datetime

from msgspec.structs import replace

from underway.api import (
    SUBDOMAIN,
    Finding,
    LoginStatus,
    Member,
    RoleChange,
    Stages,
    Status,
    Subdomain,
    SubdomainStatus,
    Wait,
    timestamp,
)
from underway.core import Clock
from underway.core.kube import Events, Store, conditions_change
from underway.masters.topology.findings import members, progress, subdomain_findings
from underway.masters.topology.situation import Rollout

_ROLE = "subdomain-operator"
HISTORY_LENGTH = 20


@dataclass(frozen=True)
class Known:
    """The status of a sub-domain that has a record is written from these facts."""

    rollout: Rollout
    health: Finding
    timed: tuple[int, Stages] | None
    logins: tuple[LoginStatus, ...] | None = None


@dataclass(frozen=True)
class StatusPublisher:
    subdomains: Store[Subdomain]
    events: Events
    clock: Clock

    async def publish(self, subdomain: Subdomain, known: Known | None, wait: Wait | None) -> None:
        before, generation, date = subdomain.status, subdomain.metadata.generation, self.clock.date()
        # A new spec starts a wait again.
        said = before.waiting if before.observed_generation == generation else None
        waiting = wait.recorded(said, date) if wait else None
        overdue = waiting is not None and waiting.deadline <= timestamp(date)
        findings = (
            [*subdomain_findings(known.rollout, wait, overdue), known.health]
            if known
            else _unknown(before, progress(wait, overdue))
        )
        change = conditions_change(
            before,
            generation,
            findings,
            date,
            engines=where_last_seen(members(known.rollout), before.engines)
            if known
            else tuple(replace(each, state="Unknown") for each in before.engines),
            logins=known.logins if known and known.logins is not None else before.logins,
            waiting=waiting,
            history=_history(before.history, known, date) if known else before.history,
            last_unprotected_seconds=_last_unprotected_s(before, known, date),
        )
        if change:
            await self.subdomains.patch_status(subdomain.name, change)
            for finding in findings:
                began = finding.holds and not before.holds(finding.type, generation)
                if began and finding.type in ("Stalled", "DrainBlocked"):
                    self.events.warning(_ROLE, SUBDOMAIN, subdomain, finding.reason, finding.message)


def where_last_seen(now: tuple[Member, ...], before: tuple[Member, ...]) -> tuple[Member, ...]:
    """Keep each engine's last known details.

    An engine of which a new leader has no report yet has not left its node.
    """
    earlier = {(each.name, each.cluster): each for each in before}
    return tuple(
        replace(each, node=old.node, image=old.image, set_aside=old.set_aside)
        if each.image is None and (old := earlier.get((each.name, each.cluster)))
        else each
        for each in now
    )


def _unknown(before: Status, findings: list[Finding]) -> list[Finding]:
    """Add every other earlier condition as Unknown, since nothing vouches for it any longer."""
    cause, said = findings[0], {each.type for each in findings}
    stale = (each.type for each in before.conditions if each.type not in said)
    return [*findings, *(Finding(each, None, cause.reason, cause.message) for each in stale)]


def _last_unprotected_s(before: SubdomainStatus, known: Known | None, date: datetime) -> int | None:
    said = before.condition("Protected")
    if known and known.rollout.record.partner and said and said.reason == "Alone":
        return max(1, round((date - datetime.fromisoformat(said.last_transition_time)).total_seconds()))
    return before.last_unprotected_seconds


def _history(before: tuple[RoleChange, ...], known: Known, date: datetime) -> tuple[RoleChange, ...]:
    changes, move = list(before), known.rollout.record.move
    if move and not any(change.move == move for change in changes):
        changes.append(RoleChange(at=timestamp(date), move=move))
    epoch, stages = known.timed or (None, None)
    timed = (replace(change, stages=stages) if change.move.epoch == epoch else change for change in changes)
    return tuple(timed)[-HISTORY_LENGTH:]
