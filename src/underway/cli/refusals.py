"""This module finds Underway's own pods that the cluster refuses to create, and hooks that it keeps open."""

import contextlib
from collections.abc import Mapping
from typing import NamedTuple

from underway.api import names
from underway.core.kube import (
    DEPLOYMENT,
    EVENT,
    JOB,
    Forbidden,
    Job,
    Kube,
    Pod,
    cause_of_refusal,
    pods_of,
    true_condition,
)

CHARTS_OWN = {names.NAME_LABEL: "underway"}
HOOK_CONTAINER = "hook"


class Refusal(NamedTuple):
    workload: str
    """This is in the form that kubectl takes, such as job/underway-prepare."""
    message: str


async def refusals(kube: Kube) -> list[Refusal]:
    """Return the refusals of the chart's pods, as far as the user may see them."""
    found = await refused_deployments(kube, CHARTS_OWN)
    with contextlib.suppress(Forbidden):
        jobs = sorted(await kube.list(JOB, CHARTS_OWN), key=lambda job: job.metadata.creation_timestamp or "")
        # A tool that only renders the chart leaves earlier hooks behind, under other names.
        for job in {job.name.split("-")[1]: job for job in jobs if "-" in job.name}.values():
            message = await hook_refusal(kube, job)
            if message and not (job.finished and await kube.list(DEPLOYMENT, CHARTS_OWN)):
                found.append(Refusal(f"job/{job.name}", message))
    return found


async def refused_deployments(kube: Kube, labels: Mapping[str, str]) -> list[Refusal]:
    with contextlib.suppress(Forbidden):
        return [
            Refusal(f"deployment/{each.name}", _refuses(each.name, failure.message))
            for each in await kube.list(DEPLOYMENT, labels)
            if (failure := true_condition(each.status.conditions, "ReplicaFailure"))
        ]
    return []


async def hook_refusal(kube: Kube, job: Job) -> str | None:
    """Return what keeps a hook from running or from ending, if the cluster does."""
    if job.complete:
        return None
    if pods := await pods_of(kube, job):
        return None if job.finished else _kept_open(job, pods[-1])
    # An Event is all that a Job shows of it.
    events = await kube.list(EVENT, {".involvedObject.uid": job.metadata.uid})
    if any(each.reason == "SuccessfulCreate" for each in events):
        return None
    return next(
        (_refuses(job.name, each.message) for each in reversed(events) if each.reason == "FailedCreate"), None
    )


def _kept_open(job: Job, pod: Pod) -> str | None:
    end = pod.exit_of(HOOK_CONTAINER)
    running = [each.name for each in pod.status.container_statuses if each.state.running]
    if not (end and running) or pod.deleting:
        return None
    said = "".join(end.message.strip().splitlines()[-1:]) if end.exit_code else "the hook has ended"
    return f"{said}; the sidecar {running[0]} keeps Job {job.name} open"


def _refuses(name: str, message: str) -> str:
    return f"the cluster refuses the pods of {name}: {cause_of_refusal(message)}"
