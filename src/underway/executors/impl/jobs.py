"""This module holds what the Jobs of both executors share."""

import hashlib
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from underway.api import GROUP, OwnPodSettings, Resources
from underway.core.kube import Container, Manifest, Own, confined, own_container, unprivileged
from underway.releases.controllers import EXECUTORS

CONTROLLER_LABEL = "upgrade.cattle.io/controller"
PLAN_JOBS = {CONTROLLER_LABEL: EXECUTORS}
CHART_JOBS = {f"{GROUP}/executor": "charts"}
INPUT_ANNOTATION = f"{GROUP}/input"
"""This annotation on a Job holds a digest of what was asked for.

The digest has nothing of our own images or version in it, so an upgrade of Underway replaces no Job, and
least of all the one that performs it.
"""

UNPRIVILEGED = unprivileged() | confined() | {"runAsUser": 65532, "runAsGroup": 65532}
"""Helm's image would otherwise run as root."""


@dataclass(frozen=True)
class JobPods:
    """The Jobs' pods are made from these images and settings."""

    own: str
    pull_policy: str
    helm: str
    settings: OwnPodSettings = field(default_factory=OwnPodSettings)

    def fitted(self, about: Manifest, spec: Manifest, *, on_its_node: bool) -> Manifest:
        """Return a Job's template with those of the operators' settings that hold in another namespace."""
        settings = Own(Container(), self.settings).without_secrets().settings
        settings = replace(settings, pod=(pod := replace(settings.pod, security_context=None)))
        if on_its_node:
            # What upgrades a node goes where it must, and takes what it needs.
            pod = replace(pod, node_selector=None, affinity=None, topology_spread_constraints=None)
            settings = replace(settings, pod=pod, resources=Resources())
        return Own(Container(), settings).fitted(about, spec, ends=True)


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:20]


def short_name(name: str) -> str:
    """Shorten a Job's name if need be, since the name must fit into a label."""
    return name if len(name) <= 63 else f"{name[:52].rstrip('-.')}-{digest(name)[:10]}"


def program_container(name: str, job_pods: JobPods, program: str, *arguments: str) -> Manifest:
    ours = Container(image=job_pods.own, image_pull_policy=job_pods.pull_policy)
    container = own_container(name, ours, f"underway.executors.{program}", *arguments)
    return container | {"securityContext": UNPRIVILEGED}
