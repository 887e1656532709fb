"""Every pod that Underway makes is built from these parts."""

from collections.abc import Mapping

from underway.api import HOSTNAME_LABEL
from underway.core.kube.interface import Manifest
from underway.core.kube.pods import Container

_NODE_LOST_S = 15


def literal(text: str) -> str:
    """Escape `text`, so that the kubelet cannot expand a user's $(NAME) into a password."""
    return text.replace("$", "$$")


def variables(plain: Mapping[str, str]) -> list[Manifest]:
    return [{"name": name, "value": literal(value)} for name, value in plain.items()]


def field_variables(paths: Mapping[str, str]) -> list[Manifest]:
    return [{"name": name, "valueFrom": {"fieldRef": {"fieldPath": path}}} for name, path in paths.items()]


def secret_variables(secret: str, keys: Mapping[str, str]) -> list[Manifest]:
    return [
        {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
        for name, key in keys.items()
    ]


def unprivileged() -> Manifest:
    """Return the security context of a pod. It names no user, so that a cluster may assign one."""
    return {"runAsNonRoot": True, "seccompProfile": {"type": "RuntimeDefault"}}


def confined() -> Manifest:
    """Return the security context of a container."""
    return {
        "allowPrivilegeEscalation": False,
        "readOnlyRootFilesystem": True,
        "capabilities": {"drop": ["ALL"]},
    }


def own_container(name: str, ours: Container, module: str, *arguments: str) -> Manifest:
    """Build a container that runs one of Underway's modules, from the image that `ours` has."""
    return {
        "name": name,
        "image": ours.image,
        "imagePullPolicy": ours.image_pull_policy,
        "command": ["python", "-m", module, *map(literal, arguments)],
        "securityContext": confined(),
        "terminationMessagePolicy": "FallbackToLogsOnError",
    }


def own_pod(container: Manifest, account: str | None = None) -> Manifest:
    """Build a pod's spec. Without an `account`, the pod has no access to the API server."""
    # Without these, a pod on a lost node is replaced only after five minutes.
    tolerations = [
        {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": _NODE_LOST_S}
        for taint in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    ]
    access: Manifest = {"serviceAccountName": account} if account else {"automountServiceAccountToken": False}
    return access | {
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": 5,
        "tolerations": tolerations,
        "securityContext": unprivileged(),
        "containers": [container],
    }


def per_node(labels: Mapping[str, str]) -> Manifest:
    """Select the pods with these labels node by node, for an affinity or a spread constraint."""
    return {"labelSelector": {"matchLabels": labels}, "topologyKey": HOSTNAME_LABEL}


def single_run(name: str, owner: Mapping[str, str], template: Manifest, deadline_s: int) -> Manifest:
    """Build a Job that runs once; its maker decides on a retry."""
    return {
        "metadata": template["metadata"] | {"name": name, "ownerReferences": [dict(owner)]},
        "spec": {
            "backoffLimit": 0,
            "activeDeadlineSeconds": deadline_s,
            "template": template | {"spec": template["spec"] | {"restartPolicy": "Never"}},
        },
    }
