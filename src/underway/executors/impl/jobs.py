"""This module holds what the Jobs of both executors share."""

import hashlib
from dataclasses import dataclass

import msgspec

from underway.api import GROUP
from underway.core.kube import Container, Manifest, confined, own_container, unprivileged
from underway.releases.controllers import EXECUTORS

CONTROLLER_LABEL = "upgrade.cattle.io/controller"
PLAN_JOBS = {CONTROLLER_LABEL: EXECUTORS}
CHART_JOBS = {f"{GROUP}/executor": "charts"}
INPUT_ANNOTATION = f"{GROUP}/input"
"""This annotation on a Job holds a digest of what was asked for.

The digest has nothing of our own images or version in it, so an upgrade of Underway replaces no Job, and
least of all the one that performs it.
"""

UNPRIVILEGED = unprivileged() | confined()


@dataclass(frozen=True)
class Images:
    own: str
    pull_policy: str
    helm: str


def digest(*parts: object) -> str:
    return hashlib.sha256(msgspec.json.encode(parts, order="sorted")).hexdigest()[:20]


def short_name(name: str) -> str:
    """Shorten a Job's name if need be, since the name must fit into a label."""
    return name if len(name) <= 63 else f"{name[:52].rstrip('-.')}-{digest(name)[:10]}"


def program_container(name: str, images: Images, program: str, *arguments: str) -> Manifest:
    ours = Container(image=images.own, image_pull_policy=images.pull_policy)
    container = own_container(name, ours, f"underway.executors.{program}", *arguments)
    return container | {"securityContext": UNPRIVILEGED}
