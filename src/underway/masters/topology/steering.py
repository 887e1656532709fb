"""This module lets a person hold up a rollout. Failovers, recoveries, drains and releases still go ahead."""

import dataclasses

from underway.api import Subdomain, Wait, names
from underway.masters.topology.situation import Rollout

_DAY_S = 86_400
_DOWN_S = 60


def steered(rollout: Rollout, subdomain: Subdomain) -> Rollout:
    """Return the rollout with the approvals and the pause that the Subdomain's annotations give."""
    said = subdomain.metadata.annotations
    return dataclasses.replace(
        rollout,
        generation=subdomain.metadata.generation,
        approved=frozenset(said.get(names.APPROVED_ANNOTATION, "").split()),
        paused=names.PAUSED_ANNOTATION in said,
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
    return [each for each in rollout.record.members if free.outdated(each) or free.reloadable(each)]


def await_approval(rollout: Rollout) -> Wait | None:
    if not rollout.spec.approve_switchover or names.approval_of(rollout.generation) in rollout.approved:
        return None
    active = rollout.record.active.engine
    what = "the switchover from" if len(rollout.record.members) > 1 else "the restart of"
    command = f"underway approve {rollout.snapshot.subdomain}"
    return Wait("AwaitingApproval", f"{what} {active} waits for approval", command, _DAY_S)
