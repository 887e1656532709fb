"""This module builds the pod of a role or a task, which has the image and the rights of its maker."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import msgspec

from underway.api import GROUP, names
from underway.core.kube import (
    SETTINGS_VARIABLE,
    Manifest,
    OwnPod,
    field_variables,
    own_container,
    own_pod,
    per_node,
    single_run,
    variables,
)
from underway.core.web import IDENTITY_FOLDER, TOKENS_FOLDER

ROLE_CONTAINER = "role"
NAME_LABEL = f"{GROUP}/role"

_SERVING = {
    "ports": [{"name": "http", "containerPort": names.HTTP_PORT}],
    "livenessProbe": {
        "httpGet": {"path": "/healthz", "port": names.HTTP_PORT},
        "initialDelaySeconds": 20,
        "timeoutSeconds": 5,
    },
    "volumeMounts": [
        {"name": "tokens", "mountPath": str(TOKENS_FOLDER), "readOnly": True},
        {"name": "underway-identity", "mountPath": str(IDENTITY_FOLDER), "readOnly": True},
    ],
}


@dataclass(frozen=True)
class Owner:
    name: str
    reference: Mapping[str, str]


class RolePods:
    def __init__(self, account: str, own: OwnPod) -> None:
        self._account = account
        self._own = own

    async def template(self, labels: Mapping[str, str], arguments: Sequence[str], serves: bool) -> Manifest:
        """Return the pod of a role, which `serves` until it is stopped, or else of a task."""
        own = await self._own.read()
        told = {SETTINGS_VARIABLE: msgspec.json.encode(own.settings).decode()}
        container = own_container(ROLE_CONTAINER, own.container, "underway.role", *arguments) | {
            "env": field_variables({"POD_NAME": "metadata.name", "POD_IP": "status.podIP"}) + variables(told),
            # These pods request no CPU: they all start at once, and must not outweigh an engine.
            "resources": {"requests": {"memory": "80Mi"}},
        }
        spec = own_pod(container | (_SERVING if serves else {}), self._account)
        if serves:
            spec["volumes"] = [
                _volume("tokens", names.TOKENS, "role"),
                # A role checks its resource operator's certificate, and needs no key for that.
                _volume("underway-identity", names.IDENTITY, "ca.crt", "tls.crt"),
            ]
            spread = {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
            spec["topologySpreadConstraints"] = [per_node({NAME_LABEL: labels[NAME_LABEL]}) | spread]
        return own.fitted({"labels": dict(labels)}, spec, ends=not serves)

    async def task_job(self, name: str, owner: Owner, arguments: Sequence[str], deadline_s: int) -> Manifest:
        labels = names.MANAGED_BY | {names.COMPONENT_LABEL: "task", NAME_LABEL: name}
        return single_run(name, owner.reference, await self.template(labels, arguments, False), deadline_s)


def _volume(name: str, secret: str, *keys: str) -> Manifest:
    return {
        "name": name,
        "secret": {"secretName": secret, "items": [{"key": key, "path": key} for key in keys]},
    }
