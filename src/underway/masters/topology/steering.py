"""This module lets a person steer a sub-domain: pause its rollout, approve a step, or switch over.

While a person holds up a rollout, failovers, recoveries, drains and releases still go ahead.
"""

import dataclasses

from underway.api import Subdomain, Wait, names
from underway.availability import ask_switchover
from underway.clusters.link.messages import SetBudget
from underway.core import Refused
from underway.masters.topology.formats import door_before
from underway.masters.topology.situation import Rollout

_DAY_S = 86_400
_DOWN_S = 60


def steered(rollout: Rollout, subdomain: Subdomain) -> Rollout:
    """Return the rollout with the approvals, the pause and the Release in the Subdomain's annotations."""
    said = subdomain.metadata.annotations
    return dataclasses.replace(
        rollout,
        generation=subdomain.metadata.generation,
        approved=frozenset(said.get(names.APPROVED_ANNOTATION, "").split()),
        paused=names.PAUSED_ANNOTATION in said,
        release=said.get(names.RELEASE_ANNOTATION, ""),
    )


def await_resumption(rollout: Rollout) -> Wait | None:
    """Return the wait for a paused rollout, or None if the pause holds nothing up."""
    if not (due := _held_up(rollout)):
        return None
    message = f"the rollout is paused, with {' and '.join(due)} still to be updated"
    return Wait("Paused", message, f"underway resume {rollout.snapshot.subdomain}", _DAY_S)


def await_cure(rollout: Rollout) -> Wait | None:
    """Return the wait for a down engine that the pause keeps from new settings.

    Those settings may be its cure, as those of a rollback are.
    """
    for engine in _held_up(rollout):
        if rollout.snapshot.down_for(engine, 0):
            message = f"{engine} is down, and gets no new settings while the rollout is paused"
            return Wait("Paused", message, f"underway resume {rollout.snapshot.subdomain}", _DOWN_S)
    return None


def _held_up(rollout: Rollout) -> list[str]:
    if not rollout.paused:
        return []
    free = dataclasses.replace(rollout, paused=False)
    due = free.outdated, free.reloadable, free.on_other_class
    return [each for each in rollout.record.members if any(test(each) for test in due)]


def await_approval(rollout: Rollout) -> Wait | None:
    if not rollout.spec.approve_switchover or names.approval_of(rollout.generation) in rollout.approved:
        return None
    active = rollout.record.active.engine
    what = "the switchover from" if len(rollout.record.members) > 1 else "the restart of"
    command = f"underway approve {rollout.snapshot.subdomain}"
    return Wait("AwaitingApproval", f"{what} {active} waits for approval", command, _DAY_S)


def prepare_switchover(rollout: Rollout, target: str | None) -> tuple[str, list[SetBudget]]:
    """Return the engine to switch to, and the budgets to close so that no drain evicts one meanwhile.

    This also checks what must hold for a person's switchover beyond the protocol's own conditions.
    """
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
