"""This module asks whether the cluster would admit a pod. Its controllers say so only in Events."""

import re
import uuid

from underway.core.errors import Refused
from underway.core.kube.interface import Kube, Manifest
from underway.core.kube.pods import POD, Pod

_NO_RIGHT = 'cannot create resource "pods"'
_PREAMBLE = re.compile(r'^(Error creating: )?(pods? "[^"]*" is (forbidden|invalid): )?', re.IGNORECASE)


async def refusal_of(kube: Kube, name: str, template: Manifest) -> str:
    """Return why the cluster refuses a pod of this template, or "". Nothing is created.

    Without the right to ask, the answer is "" too. In an upgrade, the agent starts before it has that right.
    """
    try:
        await try_pod(kube, name, template)
    except Refused as error:
        return "" if may_not_try(error) else cause_of_refusal(str(error))
    return ""


async def try_pod(kube: Kube, name: str, template: Manifest) -> Pod:
    """Return the pod as the cluster would admit it, or raise `Refused`."""
    # Some policies refuse a pod that no controller owns.
    owner = {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": name, "uid": str(uuid.uuid4())}
    about = (template.get("metadata") or {}) | {"generateName": f"{name}-", "ownerReferences": [owner]}
    return await kube.try_create(POD, {"metadata": about, "spec": template["spec"]})


def may_not_try(error: Refused) -> bool:
    return _NO_RIGHT in str(error)


def cause_of_refusal(message: str) -> str:
    """Leave out the pod's name, which differs at each try."""
    return " ".join(_PREAMBLE.sub("", message).split())


def lacks_quota(refusal: str) -> bool:
    """Tell whether the pod is refused only for as long as others use the quota."""
    return refusal.startswith(("exceeded quota", "status unknown for quota"))
