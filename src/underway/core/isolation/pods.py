"""This module builds the pod of a role or a task, which has the image and the rights of its maker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from underway.api import GROUP, names
from underway.core import Unavailable
from underway.core.kube import (
    OWN_USER,
    POD,
    Container,
    Kube,
    Manifest,
    field_variables,
    own_container,
    own_pod,
    single_run,
    unprivileged,
)

NAME_LABEL = f"{GROUP}/role"


@dataclass(frozen=True)
class Owner:
    name: str
    reference: Mapping[str, str]


class RolePods:
    def __init__(self, kube: Kube, account: str, own_pod: str) -> None:
        self._kube = kube
        self._account = account
        self._own_pod = own_pod
        self._own: Container | None = None

    async def spec(self, arguments: Sequence[str]) -> Manifest:
        container = own_container("role", await self.own_container(), "underway.role", *arguments) | {
            "env": field_variables({"POD_NAME": "metadata.name", "POD_IP": "status.podIP"}),
            # These pods request no CPU: they all start at once, and must not outweigh an engine.
            "resources": {"requests": {"memory": "80Mi"}},
            "volumeMounts": [{"name": "tokens", "mountPath": "/etc/underway/tokens", "readOnly": True}],
        }
        token = {"secretName": names.TOKENS, "items": [{"key": "role", "path": "role"}]}
        return own_pod(container, self._account) | {
            "securityContext": unprivileged() | {"fsGroup": OWN_USER},
            "volumes": [{"name": "tokens", "secret": token}],
        }

    async def task_job(self, name: str, owner: Owner, arguments: Sequence[str], deadline_s: int) -> Manifest:
        labels = names.MANAGED_BY | {names.COMPONENT_LABEL: "task", NAME_LABEL: name}
        return single_run(name, owner.reference, {"labels": labels}, await self.spec(arguments), deadline_s)

    async def own_container(self) -> Container:
        if self._own is None:
            if (pod := await self._kube.get(POD, self._own_pod)) is None:
                raise Unavailable(f"{self._own_pod} has gone")
            self._own = pod.spec.containers[0]
        return self._own
