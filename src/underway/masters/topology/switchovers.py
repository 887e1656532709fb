"""This module checks a person's switchover for what must hold beyond the protocol's own conditions."""

from underway.availability import ask_switchover
from underway.clusters.link import SetBudget
from underway.core import Refused
from underway.masters.topology.formats import door_before
from underway.masters.topology.situation import Rollout


def prepare_switchover(rollout: Rollout, target: str | None) -> tuple[str, list[SetBudget]]:
    """Return the engine to switch to, and the budgets to close so that no drain evicts one meanwhile."""
    target = ask_switchover(rollout.snapshot, target).record.handover
    assert target is not None
    if door := door_before(rollout, target):
        raise Refused(f"{door.message}; go on with `{door.next}`, or roll back")
    if (report := rollout.reports.get(target)) and report.ending:
        raise Refused(f"the pod of {target} is ending; follow it with `underway wait`")
    opened = (
        each for each, report in rollout.reports.items() if report.evictable and not rollout.silent(each)
    )
    return target, [SetBudget(each, rollout.record.revision, False) for each in opened]
