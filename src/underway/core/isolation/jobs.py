"""The Job of a task."""

from collections.abc import Sequence

from underway.api import names
from underway.core.isolation.pods import NAME_LABEL, Owner, RolePods
from underway.core.kube import Manifest


async def task_job(
    pods: RolePods, name: str, owner: Owner, arguments: Sequence[str], deadline_s: int
) -> Manifest:
    labels = names.MANAGED_BY | {names.COMPONENT_LABEL: "task", NAME_LABEL: name}
    pod = await pods.spec(arguments) | {"restartPolicy": "Never"}
    return {
        "metadata": {"name": name, "labels": labels, "ownerReferences": [dict(owner.reference)]},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": deadline_s,
            "template": {"metadata": {"labels": labels}, "spec": pod},
        },
    }
