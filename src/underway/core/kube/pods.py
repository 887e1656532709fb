"""What the pods that Underway makes have in common."""

from underway.core.kube.interface import Manifest

OWN_USER = 65532
"""That of Underway's image."""
JOB_UID_LABEL = "batch.kubernetes.io/controller-uid"
"""On the pods of a Job."""
PULL_FAILURES = "ErrImagePull", "ImagePullBackOff", "ErrImageNeverPull", "InvalidImageName"
"""The reasons for which a container waits if its image cannot be had."""

_NODE_LOST_S = 15


def literal(text: str) -> str:
    """Keeps the kubelet from expanding $(NAME), which could put a password where a user's text was."""
    return text.replace("$", "$$")


def unprivileged(user: int) -> Manifest:
    """A pod's security context."""
    return {
        "runAsNonRoot": True,
        "runAsUser": user,
        "runAsGroup": user,
        "seccompProfile": {"type": "RuntimeDefault"},
    }


def brief_tolerations() -> list[Manifest]:
    """Without them, a pod on a lost node is replaced only after five minutes."""
    return [
        {"key": taint, "operator": "Exists", "effect": "NoExecute", "tolerationSeconds": _NODE_LOST_S}
        for taint in ("node.kubernetes.io/not-ready", "node.kubernetes.io/unreachable")
    ]
