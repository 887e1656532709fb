"""How a person holds up a rollout. Failovers, recoveries, drains and releases wait for none of it."""

import dataclasses

from underway.api import Subdomain, names
from underway.availability import Wait
from underway.topology.situation import Rollout

_DAY_S = 86_400


def steered(rollout: Rollout, subdomain: Subdomain) -> Rollout:
    """With what people have said of it."""
    said = subdomain.metadata.annotations
    return dataclasses.replace(
        rollout,
        generation=subdomain.metadata.generation,
        approved=frozenset(said.get(names.APPROVED_ANNOTATION, "").split()),
        paused=names.PAUSED_ANNOTATION in said,
    )


def await_resumption(rollout: Rollout) -> Wait | None:
    """None where the pause holds nothing up."""
    if not rollout.paused:
        return None
    free = dataclasses.replace(rollout, paused=False)
    due = [each for each in rollout.record.members if free.outdated(each) or free.reloadable(each)]
    if not due:
        return None
    message = f"the rollout is paused, with {' and '.join(due)} still to be updated"
    return Wait("Paused", message, f"underway resume {rollout.snapshot.subdomain}", _DAY_S)


def await_approval(rollout: Rollout) -> Wait | None:
    if not rollout.spec.approve_switchover or names.approval_of(rollout.generation) in rollout.approved:
        return None
    active = rollout.record.active.engine
    what = "the switchover from" if len(rollout.record.members) > 1 else "the restart of"
    command = f"underway approve {rollout.snapshot.subdomain}"
    return Wait("AwaitingApproval", f"{what} {active} waits for approval", command, _DAY_S)
