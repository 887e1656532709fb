"""This module decides what is to be done next about one Plan."""

from collections.abc import Sequence
from dataclasses import dataclass

from msgspec.structs import replace

from underway.api import HOSTNAME_LABEL, Object
from underway.core import Refused
from underway.core.kube import Cause, Job
from underway.executors.impl.jobs import INPUT_ANNOTATION
from underway.executors.impl.plan_job import job_input
from underway.executors.impl.plan_spec import Plan, checked, selected
from underway.releases.controllers import (
    NODE_LABEL,
    OPTED_OUT,
    PlanSpec,
    PlanStatus,
    done_label,
    plan_hash,
    plan_version,
)

_VALID = Cause(type="Validated", status="True", reason="PlanIsValid")
_RESOLVED = Cause(type="LatestResolved", status="True", reason="Version")
_NOT_READY = Cause(type="Complete", status="False", reason="NotReady", message="the Plan cannot be applied")


@dataclass(frozen=True)
class Report:
    status: PlanStatus


@dataclass(frozen=True)
class Finish:
    """Label the node as done."""

    node: Object
    uncordon: bool


@dataclass(frozen=True)
class Discard:
    job: Job


@dataclass(frozen=True)
class Start:
    node: Object
    spec: PlanSpec


Step = Report | Finish | Discard | Start


def next_step(plan: Plan | None, nodes: Sequence[Object], jobs: Sequence[Job], touched: bool) -> Step | None:
    """Return the next step for a Plan, whose Jobs are `jobs`.

    `touched` says whether the Plan was written to since it last had a Job started.
    """
    if plan is None:
        return Discard(jobs[0]) if jobs else None
    try:
        spec = checked(plan)
    except Refused as error:
        invalid = Cause(type="Validated", status="False", reason="Error", message=str(error))
        return _report(plan, replace(plan.status, conditions=(invalid, _NOT_READY)))
    if not spec.version:
        unresolved = replace(_RESOLVED, status="False", reason="Error", message="spec.version is missing")
        return _report(plan, replace(plan.status, conditions=(_VALID, unresolved, _NOT_READY)))

    hash_, label = plan_hash(spec.version, spec.service_account_name), done_label(plan.name)
    done = hash_, OPTED_OUT
    due = [node for node in selected(spec, nodes) if node.metadata.labels.get(label) not in done]
    due.sort(key=lambda node: (_hostname(node) not in plan.status.applying, node.name))
    turn = {node.name: node for node in due[: max(0, spec.concurrency)]}
    current = {_node_of(job): job for job in jobs if job.metadata.labels.get(label) == hash_}

    for name, job in current.items():
        if name in turn and job.complete and plan.status.latest_hash == hash_:
            return Finish(turn[name], uncordon=spec.cordon or spec.drain is not None)
    for job in jobs:
        name = _node_of(job)
        outdated = job.metadata.annotations.get(INPUT_ANNOTATION) != job_input(plan) and not job.complete
        if current.get(name) is not job or (outdated if name in turn else not job.finished):
            return Discard(job)

    applying = tuple(map(_hostname, turn.values()))
    complete = _complete(plan, hash_, applying, [current[name] for name in turn if name in current])
    status = PlanStatus(
        latest_version=plan_version(spec.version),
        latest_hash=hash_,
        applying=applying,
        conditions=(_VALID, _RESOLVED, complete),
    )
    if report := _report(plan, status):
        return report
    if complete.reason == "JobFailed" and not touched:
        return None
    return next((Start(node, spec) for name, node in turn.items() if name not in current), None)


def _complete(plan: Plan, hash_: str, applying: tuple[str, ...], jobs: list[Job]) -> Cause:
    if not applying:
        return Cause(type="Complete", status="True", reason="Complete")
    for job in jobs:
        if failed := job.holds("Failed"):
            where = f"Job {job.full_name} failed on Node {_node_of(job)}"
            message = f"{where}: {failed.reason}: {failed.message}"
            return Cause(type="Complete", status="False", reason="JobFailed", message=message)
    # A failure outlasts its Job, until the turn passes on.
    if (plan.status.latest_hash, plan.status.applying) == (hash_, applying):
        for each in plan.status.conditions:
            if each.reason == "JobFailed":
                return each
    return Cause(type="Complete", status="False", reason="SyncJob")


def _report(plan: Plan, status: PlanStatus) -> Report | None:
    return Report(status) if status != plan.status else None


def _hostname(node: Object) -> str:
    return node.metadata.labels[HOSTNAME_LABEL]


def _node_of(job: Job) -> str:
    return job.metadata.labels.get(NODE_LABEL, "")
