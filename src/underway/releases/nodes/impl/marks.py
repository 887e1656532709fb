"""This module defines our mark on a Node, and the patches that mark, admit, judge and return the node."""

from typing import Literal

import msgspec
from msgspec.structs import replace

from underway.api import GROUP, Part, names
from underway.clusters.link.upgrades import NodeWork
from underway.core.kube import Manifest, Node
from underway.releases.controllers import OPTED_OUT, PlanHome, done_label, plan_hash, plan_version
from underway.releases.nodes.impl.plans import ADMISSION_LABEL, PLAN_PREFIX, plan_name, version_of

OS_IMAGE_ANNOTATION = f"{GROUP}/os-image"
CORDON_ANNOTATION = f"{GROUP}/cordoned"
"""This annotation says that the cordon is ours: the node was not Ready when it was returned."""

Stage = Literal["Marked", "Upgrading", "Upgraded", "Failed"]


class Mark(Part, frozen=True, kw_only=True):
    stage: Stage
    phase: Literal["os", "kubernetes"] | None = None
    goal: str = ""
    namespace: str = ""
    plan: str = ""
    version: str = ""
    hash: str = ""
    """The Plan's status shows this hash and `version` once it is current."""
    boot_id: str = ""
    system: str = ""
    """The node ran this system in the boot of `boot_id`."""
    boots: tuple[str, ...] = ()
    """These boots have been seen since that of `boot_id`."""
    person_cordoned: bool = False
    detail: str = ""
    log: str = ""
    """The log is kept here, because a failed Job and its pods are soon removed."""


def mark_of(node: Node) -> Mark | None:
    if (text := node.metadata.annotations.get(names.UPGRADE_ANNOTATION)) is None:
        return None
    try:
        return msgspec.json.decode(text, type=Mark)
    except msgspec.DecodeError as error:
        detail = f"its annotation {names.UPGRADE_ANNOTATION} cannot be read: {error}"
        return Mark(stage="Failed", person_cordoned=node.spec.unschedulable, detail=detail)


def cordoned_by_another(node: Node) -> bool:
    """Return whether someone else has cordoned the node. The node must have no mark."""
    return node.spec.unschedulable and CORDON_ANNOTATION not in node.metadata.annotations


def new_mark(node: Node, work: NodeWork, home: PlanHome) -> Mark:
    earlier = mark_of(node)
    return Mark(
        stage="Marked",
        phase=work.phase,
        goal=work.goal,
        namespace=home.namespace,
        plan=plan_name(work, node.control_plane),
        version=plan_version(version_of(work)),
        hash=plan_hash(version_of(work), home.account),
        boot_id=node.status.node_info.boot_id,
        system=node.status.node_info.system,
        person_cordoned=earlier.person_cordoned if earlier else cordoned_by_another(node),
    )


def marking(mark: Mark) -> Manifest:
    return {
        "metadata": {"annotations": _noted(mark) | {CORDON_ANNOTATION: None}},
        "spec": {"unschedulable": True},
    }


def admitting(mark: Mark) -> Manifest:
    """Return the patch that admits a node to its Plan, and removes its done label.

    The controller never removes that label, and would skip a node that has one from an earlier try.
    """
    labels = {ADMISSION_LABEL: mark.plan, done_label(mark.plan): None}
    return {"metadata": {"annotations": _noted(replace(mark, stage="Upgrading")), "labels": labels}}


def with_boot(mark: Mark, node: Node) -> Mark:
    boot = node.status.node_info.boot_id
    return mark if boot in ("", mark.boot_id, *mark.boots) else replace(mark, boots=(*mark.boots, boot))


def noting(mark: Mark) -> Manifest:
    return {"metadata": {"annotations": _noted(mark)}}


def concluding(mark: Mark) -> Manifest:
    """Return the patch that notes the verdict and ends the admission.

    The controller would otherwise try a failed node again unasked.
    """
    return {"metadata": {"annotations": _noted(mark), "labels": {ADMISSION_LABEL: None}}}


def returning(node: Node, mark: Mark) -> Manifest:
    held_back = not node.ready and not mark.person_cordoned
    annotations = {names.UPGRADE_ANNOTATION: None, CORDON_ANNOTATION: "true" if held_back else None}
    if (mark.phase, mark.stage) == ("os", "Upgraded"):
        annotations[OS_IMAGE_ANNOTATION] = mark.goal
    return {
        "metadata": {"annotations": annotations, "labels": {ADMISSION_LABEL: None}},
        "spec": {"unschedulable": held_back or mark.person_cordoned},
    }


def leftover_labels(node: Node) -> list[str]:
    return [
        key
        for key, value in node.metadata.labels.items()
        if key == ADMISSION_LABEL or (key.startswith(done_label(PLAN_PREFIX)) and value != OPTED_OUT)
    ]


def _noted(mark: Mark) -> Manifest:
    return {names.UPGRADE_ANNOTATION: msgspec.json.encode(mark).decode()}
