"""This module reads from an engine's volume claim what class it has, and what keeps it from growing."""

from collections.abc import Iterator
from datetime import datetime, timedelta

from underway.agent.engine.impl.children import pod_name
from underway.api import Engine, timestamp
from underway.core.kube import Claim

_ONLINE_GROWTH = timedelta(minutes=3)
"""The kubelet grows a mounted file system within this time, if the volume's driver can."""
_ERRORS = "ControllerResizeError", "NodeResizeError"


def class_of(engine: Engine, claim: Claim | None) -> str:
    """Return the class of the engine's volume, or the one that its next claim will ask for."""
    return (claim.spec.storage_class_name or "") if claim else engine.spec.storage.class_name


def awaits_other_class(engine: Engine, claim: Claim) -> bool:
    """Return whether the claim is of an unwanted class, and neither has data nor names any."""
    wanted, spec = engine.spec.storage.class_name, claim.spec
    empty = claim.status.phase == "Pending" and not (spec.volume_name or spec.data_source_ref)
    return empty and bool(wanted) and spec.storage_class_name != wanted


def growth_ailments(claim: Claim | None, now: datetime) -> Iterator[str]:
    if claim is None or not claim.growing:
        return
    for each in claim.status.conditions:
        if each.status != "True":
            continue
        overdue = (each.last_transition_time or "") < timestamp(now - _ONLINE_GROWTH)
        if each.type in _ERRORS:
            yield f"its volume cannot grow: {each.message}"
        elif each.type == "FileSystemResizePending" and overdue:
            restart = f"kubectl delete pod {pod_name(claim.name)}"
            yield f"its volume's file system grows only when the pod is restarted, as by `{restart}`"
