"""This module judges the upgrade of an admitted node.

The Plan's `Complete=True` is never consulted, since it holds at too many other times.
"""

from dataclasses import dataclass
from typing import Literal

from underway.api import same_kubernetes
from underway.core.kube import Job, Node, Pod
from underway.releases.controllers import Plan, done_label
from underway.releases.nodes.impl.marks import Mark
from underway.releases.nodes.impl.plans import CURRENT

Wait = Literal["start", "image", "effect"]
PATIENCE_S: dict[Wait, int] = {"start": 120, "image": 60, "effect": 600}
# The controller's own limit is 100 tries, each of which may reboot the node.
_MOST_FAILURES = 3
_MOST_BOOTS = 2


@dataclass(frozen=True)
class Evidence:
    node: Node
    plan: Plan | None
    job: Job | None
    pods: tuple[Pod, ...] = ()
    """These are the Job's pods, oldest first."""


@dataclass(frozen=True)
class Verdict:
    stage: Literal["Upgrading", "Upgraded", "Failed"]
    detail: str = ""
    wait: Wait | None = None
    """The upgrade has failed if this wait lasts too long. Any other wait ends with the Job's deadline."""
    between_tries: bool = False


def judge(mark: Mark, seen: Evidence) -> Verdict:
    job, stale = seen.job, _why_stale(mark, seen.plan)
    labelled = seen.node.metadata.labels.get(done_label(mark.plan)) == mark.hash
    if job and (failure := job.failure):
        return Verdict("Failed", f"its Job has failed: {failure.message or failure.reason}")
    if job and not job.complete and not labelled:
        restarted = _has_restarted(mark, seen.node)
        # The restart ends one of the Job's pods, which is no fault.
        failures = max(0, job.status.failed - restarted)
        if cause := _boots_in_vain(mark, seen.node):
            return Verdict("Failed", cause)
        if failures >= _MOST_FAILURES:
            return Verdict("Failed", f"its Job has failed {failures} times")
        return _under_way(job, seen.pods, failures)
    if job or labelled:
        unlabelled = "" if labelled else "the controller has not labelled it as done"
        if lack := stale or unlabelled or _lack(mark, seen):
            return Verdict("Upgrading", f"its Job has succeeded, but {lack}", "effect")
        return Verdict("Upgraded")
    if seen.plan and not stale and (words := _reported_failure(seen.plan, seen.node.name)):
        return Verdict("Failed", f"its Job has failed and is gone: {words}")
    return Verdict("Upgrading", stale or f"Plan {mark.namespace}/{mark.plan} has no Job for it", "start")


def overdue(verdict: Verdict, waited_s: float) -> Verdict:
    if verdict.wait and waited_s >= PATIENCE_S[verdict.wait]:
        return Verdict("Failed", f"after {PATIENCE_S[verdict.wait]} s, {verdict.detail}")
    return verdict


def most_telling(pods: tuple[Pod, ...]) -> tuple[Pod, str] | None:
    """Return the pod and container whose log says most: the last to fail, or else the last to run."""
    states = [(pod, each.name, each.state) for pod in pods for each in pod.containers]
    failed = [(pod, name) for pod, name, state in states if state.terminated and state.terminated.exit_code]
    begun = [(pod, name) for pod, name, state in states if state.terminated or state.running]
    return next(reversed(failed or begun), None)


def _boots_in_vain(mark: Mark, node: Node) -> str:
    """Return why the node's boots show that the upgrade has failed, if they do.

    Two OS images may look alike from outside, so the first boot is left to the Job's next pod to judge.
    """
    info, boots = node.status.node_info, len(mark.boots)
    if mark.phase == "os":
        unchanged, runs = mark.system in ("", info.system), info.system
    else:
        unchanged, runs = not _has_restarted(mark, node), f"the kubelet {info.kubelet_version}"
    if boots >= _MOST_BOOTS and unchanged:
        return f"it has booted {boots} times, and still runs {runs}"
    return f"it has booted {boots} times, and its Job has not ended" if boots > _MOST_BOOTS else ""


def _under_way(job: Job, pods: tuple[Pod, ...], failures: int) -> Verdict:
    if not pods and not job.status.failed:
        return Verdict("Upgrading", "its Job has no pod", "start")
    if wait := next(filter(None, (pod.pull_failure for pod in pods if not pod.ended)), None):
        words = wait.message or wait.reason
        return Verdict("Upgrading", f"an image cannot be pulled: {words}", "image")
    if words := next((pod.unscheduled for pod in pods if pod.unscheduled), ""):
        return Verdict("Upgrading", f"its Job's pod is not scheduled: {words}")
    if job.status.failed and not failures:
        return Verdict("Upgrading", "it has restarted, and its Job is finishing")
    if failures and all(pod.status.phase == "Failed" for pod in pods):
        detail = f"its Job has failed at try {failures} of {_MOST_FAILURES}"
        return Verdict("Upgrading", detail, between_tries=True)
    again = f", at try {failures + 1} of {_MOST_FAILURES}" if failures else ""
    return Verdict("Upgrading", f"its Job is running{again}")


def _has_restarted(mark: Mark, node: Node) -> bool:
    info = node.status.node_info
    if mark.phase == "os":
        return info.boot_id not in (mark.boot_id, "")
    return same_kubernetes(info.kubelet_version, mark.goal)


def _why_stale(mark: Mark, plan: Plan | None) -> str:
    """Return why the Plan's status does not speak of this upgrade, or an empty string if it does."""
    name = f"Plan {mark.namespace}/{mark.plan}"
    if not plan:
        return f"{name} is gone"
    if (plan.status.latest_version, plan.status.latest_hash) == (mark.version, mark.hash):
        return ""
    for each in plan.status.conditions:
        if each.type in ("Validated", "LatestResolved") and each.status == "False":
            return f"the controller refuses {name}: {each.message or each.reason}"
    return f"no controller has taken up {name}"


def _reported_failure(plan: Plan, node: str) -> str:
    failures = (each.message or each.reason for each in plan.status.conditions if each.reason == "JobFailed")
    return next(failures, "") if node in plan.status.applying else ""


def _lack(mark: Mark, seen: Evidence) -> str:
    """Return what the node still lacks. A container can exit before its work takes effect."""
    if not _has_restarted(mark, seen.node):
        if mark.phase == "kubernetes":
            return f"its kubelet is at {seen.node.status.node_info.kubelet_version}, not {mark.goal}"
        if not _had_nothing_to_do(seen):
            return "it has not rebooted"
    return "" if seen.node.ready else "it is not Ready"


def _had_nothing_to_do(seen: Evidence) -> bool:
    """Return whether the Job's first and only pod has found the image current.

    A later pod says the same of an image that an earlier one has only just installed.
    """
    if not seen.job or seen.job.status.failed or len(seen.pods) != 1:
        return False
    ends = (each.state.terminated for each in seen.pods[0].status.container_statuses)
    return any(end and end.exit_code == 0 and end.message.strip() == CURRENT for end in ends)
