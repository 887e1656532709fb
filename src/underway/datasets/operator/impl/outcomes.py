"""This module works out the state of a dataset's loaders from their Jobs and pods."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from underway.api import REFUSED_EXIT_CODE, Object
from underway.clusters.link.datasets import LoaderReport, Ticket
from underway.core.kube import JOB_UID_LABEL, Job, Pod
from underway.datasets.operator.impl.job import CONTAINER, DEADLINE_ANNOTATION, TICKET_ANNOTATION

_LONGEST_DETAIL = 600

_Outcome = tuple[Literal["Running", "Succeeded", "Failed", "Refused"], str]


def loader_reports(jobs: Sequence[Job], pods: Sequence[Pod], now: str) -> Iterator[LoaderReport]:
    kept = {job.metadata.uid: job for job in jobs if not job.deleting}
    for uid, job in kept.items():
        own = [pod for pod in pods if pod.metadata.labels.get(JOB_UID_LABEL) == uid]
        outcome, detail = _outcome(job, own[0] if own else None)
        may_write = outcome == "Running" or any(_may_write(pod, now) for pod in own)
        yield LoaderReport(
            ticket=_ticket(job), outcome=outcome, detail=detail[:_LONGEST_DETAIL], may_write=may_write
        )
    for pod in pods:
        if pod.metadata.labels.get(JOB_UID_LABEL) not in kept and _may_write(pod, now):
            yield LoaderReport(
                ticket=_ticket(pod),
                outcome="Running",
                dropped=True,
                may_write=True,
                silent_until=pod.metadata.annotations[DEADLINE_ANNOTATION] if pod.overdue(now) else None,
            )


def _ticket(of: Object) -> Ticket:
    return msgspec.json.decode(of.metadata.annotations[TICKET_ANNOTATION], type=Ticket)


def _may_write(pod: Pod, now: str) -> bool:
    """Return whether the pod may still write. A loader that nobody can end ends itself at its deadline."""
    if pod.overdue(now) and pod.metadata.annotations[DEADLINE_ANNOTATION] < now:
        return False
    return not pod.exit_of(CONTAINER) and not pod.ended


def _outcome(job: Job, pod: Pod | None) -> _Outcome:
    outcome, detail = _pod_outcome(pod, job.name) if pod else ("Running", "its Job has no pod yet")
    if outcome == "Succeeded" or job.complete:
        return "Succeeded", ""
    if job.failure and job.failure.reason == "DeadlineExceeded":
        return "Failed", "its loader has run out of time; see timeoutSeconds"
    if job.failure and outcome == "Running":
        return "Failed", "its loader's pod has gone"
    return outcome, detail


def _pod_outcome(pod: Pod, job: str) -> _Outcome:
    end = pod.exit_of(CONTAINER)
    if end and end.exit_code == 0 and not pod.deleting:
        return "Succeeded", ""
    if pod.deleting:
        return "Failed", "its loader's pod was evicted or deleted"
    if end:
        said = " ".join(end.message.split())
        silent = f"its loader ended with code {end.exit_code} ({end.reason}); see `kubectl logs job/{job}`"
        return "Refused" if end.exit_code == REFUSED_EXIT_CODE else "Failed", said or silent
    if pod.status.phase == "Failed":
        return "Failed", pod.status.message or "its loader's pod has failed"
    for waiting in filter(None, (container.state.waiting for container in pod.containers)):
        if pod.pull_failure or waiting.reason == "CreateContainerConfigError":
            return "Refused", f"its loader cannot start: {waiting.message or waiting.reason}"
    return "Running", pod.unscheduled
