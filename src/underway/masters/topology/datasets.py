"""This module works out how a sub-domain's datasets affect its rollout and its readiness."""

import dataclasses

from underway.api import DatasetStatus, Subdomain, Wait, names, too_old
from underway.datasets.operator import Engines
from underway.masters.topology.formats import refusal
from underway.masters.topology.situation import Rollout
from underway.masters.topology.waits import most_urgent

OUTAGE_S = 30.0
"""After the active has taken no writes for this long, the new spec is tried, since it may be the cure.

Data cannot be loaded again into an engine that takes no writes.
"""

_STARTING_S = 60.0


def engines_of(rollout: Rollout) -> Engines:
    objection = rollout.blocked or refusal(rollout)
    active = rollout.snapshot.running(rollout.record.active)
    return Engines(
        record=rollout.record,
        serving=rollout.serving,
        writable=rollout.serving and active is not None and active.writable,
        images={name: report.spec.image for name, report in rollout.reports.items()},
        running=frozenset(name for name, report in rollout.reports.items() if report.phase == "Running"),
        objection=objection.message if objection else "",
    )


def held_for_data(rollout: Rollout, subdomain: Subdomain, unwritable_s: float) -> Rollout:
    """Keep the engines from an image that is too old for the data that they have, or are to get."""
    if rollout.blocked or refusal(rollout) or not rollout.reports or unwritable_s >= OUTAGE_S:
        return rollout
    needs = [each.engine_needed for each in subdomain.status.datasets]
    needs += [each.min_engine_version for each in subdomain.spec.datasets.values()]
    image = subdomain.spec.image
    return dataclasses.replace(rollout, held=any(too_old(image, needed) for needed in needs))


def dataset_wait(subdomain: Subdomain) -> Wait | None:
    """Return the wait of the dataset that most needs a person.

    The result is None once the present active has every dataset that the spec wants.
    """
    found = {each.name: each for each in subdomain.status.datasets}
    waits = (_wait(subdomain, name, found.get(name)) for name in sorted({*found, *subdomain.spec.datasets}))
    return most_urgent(*waits)


def _wait(subdomain: Subdomain, name: str, status: DatasetStatus | None) -> Wait | None:
    role, record = names.dataset_operator(name), subdomain.status.record
    logs = f"kubectl logs deployment/{names.MASTERS}"
    if record is None or status is None or status.observed_generation != subdomain.metadata.generation:
        return Wait("DatasetWaiting", f"{role}: it has not processed the latest spec yet", logs)
    if status.state == "Loaded":
        unread = Wait("DatasetWaiting", f"{role}: it has not looked at {record.active.engine} yet", logs)
        return None if status.seen_in == record.active else unread
    reason, message = f"Dataset{status.state}", f"{role}: {status.message}"
    if too_old(subdomain.spec.image, status.engine_needed):
        message += "; the engines wait for it"
    if status.state == "Refused":
        return Wait(reason, message, "underway validate FILE", patience_s=0)
    if status.state == "Failed":
        return Wait(reason, message, f"underway retry {subdomain.name}/{name}", patience_s=0)
    wanted = subdomain.spec.datasets.get(name)
    job = f"kubectl describe job {names.loader_name(name, record.active.engine)}"
    patience_s = _STARTING_S + (wanted.timeout_seconds if wanted else 0)
    return Wait(reason, message, job if status.state == "Loading" else "underway status", patience_s)
