"""What the Jobs and pods of a dataset say of its loaders."""

from collections.abc import Iterator, Sequence
from typing import Literal

import msgspec

from underway.api import REFUSED_EXIT_CODE, Object
from underway.clusters.link import LoaderReport, Ticket
from underway.core.kube import JOB_UID_LABEL, PULL_FAILURES, Job, Pod
from underway.datasets.operator.impl.job import DEADLINE_ANNOTATION, TICKET_ANNOTATION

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
    """Where nobody can end it, a loader ends itself at its deadline."""
    if pod.overdue(now) and pod.metadata.annotations[DEADLINE_ANNOTATION] < now:
        return False
    exited = any(container.state.terminated for container in pod.status.container_statuses)
    return not exited and pod.status.phase not in ("Succeeded", "Failed")


def _outcome(job: Job, pod: Pod | None) -> _Outcome:
    ended = {each.type: each for each in job.status.conditions if each.status == "True"}
    failure = ended.get("FailureTarget") or ended.get("Failed")
    outcome, detail = _pod_outcome(pod, job.name) if pod else ("Running", "its Job has no pod yet")
    if outcome == "Succeeded" or "Complete" in ended:
        return "Succeeded", ""
    if failure and failure.reason == "DeadlineExceeded":
        return "Failed", "its loader has run out of time; see timeoutSeconds"
    if failure and outcome == "Running":
        return "Failed", "its loader's pod has gone"
    return outcome, detail


def _pod_outcome(pod: Pod, job: str) -> _Outcome:
    state = next((container.state for container in pod.status.container_statuses), None)
    end = state.terminated if state else None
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
    if state and state.waiting and state.waiting.reason in (*PULL_FAILURES, "CreateContainerConfigError"):
        return "Refused", f"its loader cannot start: {state.waiting.message or state.waiting.reason}"
    unplaced = (
        each for each in pod.status.conditions if (each.type, each.status) == ("PodScheduled", "False")
    )
    return "Running", next((each.message for each in unplaced), "")
