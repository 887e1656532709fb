"""This module fits a pod's template to a cluster, by adding the user's settings.

The chart does the same for its own pods, in `underway.fitted`.
"""

from collections.abc import Iterable
from typing import Any

import msgspec

from underway.api import PodSettings, PullSecret
from underway.core.kube.interface import Manifest

_NO_INJECTION = {
    "labels": {"sidecar.istio.io/inject": "false", "kuma.io/sidecar-injection": "disabled"},
    "annotations": {"linkerd.io/inject": "disabled", "consul.hashicorp.com/connect-inject": "false"},
}
_SIDECAR_SECURITY = {"allowPrivilegeEscalation": False, "capabilities": {"drop": ["ALL"]}}


def fitted(template: Manifest, settings: PodSettings, *, ends: bool = False) -> Manifest:
    """Return the template with the settings. Its first container is the main one.

    In a pod that `ends`, the sidecars are of the kind that Kubernetes stops with the main container.
    """
    given: Manifest = msgspec.json.decode(msgspec.json.encode(settings))
    about: Manifest = {key: given.pop(key) for key in ("labels", "annotations") if key in given}
    spec, (main, *others) = dict(template["spec"]), template["spec"]["containers"]
    taken = {each["name"] for each in main.get("env") or ()}
    own = {"env": [each for each in given.pop("env", ()) if each["name"] not in taken]}
    own["volumeMounts"] = given.pop("volumeMounts", [])
    spec["containers"] = [_added(main, own), *others]
    for sidecar in given.pop("sidecars", ()):
        sidecar = (
            {"securityContext": _SIDECAR_SECURITY} | sidecar | ({"restartPolicy": "Always"} if ends else {})
        )
        spec = _added(spec, {"initContainers" if sidecar.get("restartPolicy") else "containers": [sidecar]})
    if "topologySpreadConstraints" in given:
        # Kubernetes refuses two that are alike.
        spec.pop("topologySpreadConstraints", None)
    return {"metadata": _added(template.get("metadata") or {}, about), "spec": _added(spec, given)}


def without_injection(template: Manifest) -> Manifest:
    """Ask the meshes for no proxy, which would keep a Job open, and hide an engine's death from probes."""
    return template | {"metadata": _added(_NO_INJECTION, template["metadata"])}


def with_pull_secrets(template: Manifest, secrets: Iterable[PullSecret]) -> Manifest:
    present = [each["name"] for each in template["spec"].get("imagePullSecrets") or ()]
    more = [{"name": each.name} for each in dict.fromkeys(secrets) if each.name not in present]
    return template | {"spec": _added(template["spec"], {"imagePullSecrets": more})}


def _added(ours: Manifest, theirs: Manifest) -> Manifest:
    """Merge maps and join lists. Any other value of theirs replaces ours, and a null removes it."""
    result: dict[str, Any] = dict(ours)
    for key, value in theirs.items():
        if value is None:
            result.pop(key, None)
        elif isinstance(value, dict) and isinstance(result.get(key), dict):
            result[key] = _added(result[key], value)
        elif key == "nodeSelectorTerms" and result.get(key) and value:
            # Any one term may hold, so joined lists would allow more nodes than either.
            result[key] = [_added(own, other) for own in result[key] for other in value]
        elif isinstance(value, list) and isinstance(result.get(key), list):
            result[key] = [*result[key], *value]
        elif value != []:
            result[key] = value
    return result
