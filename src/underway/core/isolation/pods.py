"""The pod of a role or a task. It runs the image, and has the rights, of its maker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from underway.api import GROUP, names
from underway.core import Unavailable
from underway.core.kube import OWN_USER, POD, Container, Kube, Manifest, brief_tolerations, unprivileged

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
        own = await self.own_container()
        container = {
            "name": "role",
            "image": own.image,
            "imagePullPolicy": own.image_pull_policy,
            "command": ["python", "-m", "underway.role", *arguments],
            "env": [
                {"name": "POD_NAME", "valueFrom": {"fieldRef": {"fieldPath": "metadata.name"}}},
                {"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}},
            ],
            # No CPU: they all start at once, and together they must not outweigh an engine.
            "resources": {"requests": {"memory": "80Mi"}},
            "terminationMessagePolicy": "FallbackToLogsOnError",
            "volumeMounts": [{"name": "tokens", "mountPath": "/etc/underway/tokens", "readOnly": True}],
            "securityContext": {
                "allowPrivilegeEscalation": False,
                "readOnlyRootFilesystem": True,
                "capabilities": {"drop": ["ALL"]},
            },
        }
        return {
            "serviceAccountName": self._account,
            "enableServiceLinks": False,
            "terminationGracePeriodSeconds": 5,
            "tolerations": brief_tolerations(),
            "securityContext": unprivileged(OWN_USER) | {"fsGroup": OWN_USER},
            "containers": [container],
            "volumes": [
                {
                    "name": "tokens",
                    "secret": {"secretName": names.TOKENS, "items": [{"key": "role", "path": "role"}]},
                }
            ],
        }

    async def own_container(self) -> Container:
        if self._own is None:
            if (pod := await self._kube.get(POD, self._own_pod)) is None:
                raise Unavailable(f"{self._own_pod} has gone")
            self._own = pod.spec.containers[0]
        return self._own
