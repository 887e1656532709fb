"""This module reads the Job in which a controller runs Helm for a HelmChart."""

from collections.abc import Sequence

from underway.api import Part
from underway.core.kube import JOB, Job, JobSpec, Pod, full_name, true_condition
from underway.releases.charts.impl.situation import HOME
from underway.releases.controllers import UNMANAGED, HelmChart

CONTAINER = "helm"
_JOB = "helm-install-{}"

_HELM = "helm"
"""Helm Controller and the executors both give their container this name."""


class _Variable(Part, frozen=True, kw_only=True):
    name: str
    value: str = ""


class _Container(Part, frozen=True, kw_only=True):
    name: str
    env: tuple[_Variable, ...] = ()


class _PodSpec(Part, frozen=True, kw_only=True):
    containers: tuple[_Container, ...] = ()


class _Template(Part, frozen=True, kw_only=True):
    spec: _PodSpec = _PodSpec()


class _Spec(JobSpec, frozen=True, kw_only=True):
    template: _Template = _Template()


class HelmJob(Job, frozen=True, kw_only=True):
    spec: _Spec = _Spec()

    def __str__(self) -> str:
        return f"Job {self.full_name}"

    def variable(self, name: str) -> str:
        helm = (each for each in self.spec.template.spec.containers if each.name == CONTAINER)
        return next((variable.value for each in helm for variable in each.env if variable.name == name), "")


HELM_JOB = JOB.read_as(HelmJob)


def job_of(chart: HelmChart) -> str:
    return full_name(chart.metadata.namespace, _job_name(chart))


def first_job(name: str) -> str:
    """Return the name that the Job will have, for a HelmChart that we have yet to create."""
    return full_name(HOME, _JOB.format(name))


def _job_name(chart: HelmChart) -> str:
    return chart.status.job_name or _JOB.format(chart.name)


def stop_command(chart: HelmChart) -> str:
    """Return the command with which a person stops the upgrade.

    A Job that is only deleted comes back, and an earlier version would run with the new values.
    """
    kubectl = f"kubectl -n {chart.metadata.namespace}"
    let_go = f"{kubectl} annotate helmchart {chart.name} {UNMANAGED}=true"
    return f"{let_go} && {kubectl} delete job {_job_name(chart)} --ignore-not-found"


def complaint(chart: HelmChart) -> str:
    """Return the failure that the controller reports in the HelmChart's status, if any."""
    failed = true_condition(chart.status.conditions, "Failed")
    return failed.message if failed else ""


def pull_failure(pods: Sequence[Pod]) -> str:
    for pod in pods:
        if (helm := pod.container(_HELM)) and (waiting := pod.status_of(_HELM).pull_failure):
            return f"cannot pull its image {helm.image} ({waiting.reason})"
    return ""


def has_failed_once(pod: Pod) -> bool:
    return any(
        each.restart_count or (each.state.terminated and each.state.terminated.exit_code)
        for each in pod.status.container_statuses
    )
