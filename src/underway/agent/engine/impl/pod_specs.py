"""This module builds an engine's pod: whole for a stock image, or by adding to a user's template."""

from collections.abc import Mapping
from copy import deepcopy

import msgspec

from underway.agent.engine.impl.labels import LABELS, engine_labels
from underway.agent.engine.impl.process_one import LINGER_S, linger_command, script
from underway.api import (
    DATA_PATH,
    DATA_VOLUME,
    GROUP,
    Component,
    CustomSettings,
    Engine,
    Object,
    names,
    with_default_requests,
)
from underway.core.kube import (
    Manifest,
    confined,
    field_variables,
    fitted,
    literal,
    per_node,
    secret_variables,
    unprivileged,
    variables,
    without_injection,
)
from underway.drivers import DATA_VARIABLE, HOST_VARIABLE, TLS_PATH, Launch, OwnLaunch

_DEFAULTS = {"automountServiceAccountToken": False, "enableServiceLinks": False}
_GRACE_S = 60
_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_TLS_ANNOTATION = f"{GROUP}/tls"
_PASSWD_ANNOTATION = f"{GROUP}/passwd"


def stock_template(engine: Engine, launch: Launch, port: int, ids: Mapping[str, int]) -> Manifest:
    """Return the template of a stock image's pod, which runs with `ids` unless its settings name others."""
    spec = engine.spec
    container = {
        "name": names.ENGINE_CONTAINER,
        "image": spec.image,
        "command": ["sh", "-c", literal(script(launch))],
        "workingDir": launch.data_path,
        "env": _variables(engine, launch.environment, launch.secrets),
        "ports": [{"name": "engine", "containerPort": port}],
        # There is no liveness probe: it would kill an engine that is loading, or that is held stopped.
        "readinessProbe": {"tcpSocket": {"port": "engine"}, "periodSeconds": 2},
        "lifecycle": {"preStop": {"exec": {"command": linger_command()}}},
        "resources": with_default_requests(msgspec.to_builtins(spec.resources)),
        "volumeMounts": [{"name": DATA_VOLUME, "mountPath": launch.data_path}],
        "securityContext": confined(),
    }
    pod = _DEFAULTS | {
        "terminationGracePeriodSeconds": _GRACE_S,
        "affinity": _apart(engine),
        "securityContext": unprivileged() | dict(ids) | {"fsGroupChangePolicy": "OnRootMismatch"},
        "containers": [container],
        "volumes": [_volume(engine)],
    }
    about = {"labels": engine_labels(engine), "annotations": {_DEFAULT_CONTAINER: names.ENGINE_CONTAINER}}
    template = {"metadata": about, "spec": pod}
    template = _with_certificate(template, spec.subdomain) if spec.internal_tls else template
    template = fitted(without_injection(template), spec.pod)
    return _with_user_name(template, launch) if launch.user_name else template


def has_certificate(pod: Object) -> bool:
    """Tell whether the engine takes TLS. A pod that the last release has made does not, whatever its spec."""
    return _TLS_ANNOTATION in pod.metadata.annotations


def _with_certificate(template: Manifest, subdomain: str) -> Manifest:
    about, pod = template["metadata"], template["spec"]
    about["annotations"] = about["annotations"] | {_TLS_ANNOTATION: "true"}
    # PostgreSQL refuses a key that others can read. The kubelet gives the files to the pod's group.
    source = {"secretName": names.certificate_name(subdomain), "defaultMode": 0o440}
    pod["volumes"].append({"name": names.TLS_VOLUME, "secret": source})
    pod["containers"][0]["volumeMounts"].append(
        {"name": names.TLS_VOLUME, "mountPath": TLS_PATH, "readOnly": True}
    )
    return template


def _with_user_name(template: Manifest, launch: Launch) -> Manifest:
    """Give the pod's user a name, whichever users its image knows."""
    about, pod = template["metadata"], template["spec"]
    if (user := pod["securityContext"].get("runAsUser")) is None:
        return template
    group = pod["securityContext"].get("runAsGroup", 0)
    entry = f"{launch.user_name}:x:{user}:{group}::{launch.data_path}:/bin/sh\n"
    about["annotations"] = about["annotations"] | {_PASSWD_ANNOTATION: entry}
    file = {"path": "passwd", "fieldRef": {"fieldPath": f"metadata.annotations['{_PASSWD_ANNOTATION}']"}}
    pod["volumes"].append({"name": names.PASSWD_VOLUME, "downwardAPI": {"items": [file]}})
    mount = {"name": names.PASSWD_VOLUME, "mountPath": "/etc/passwd", "subPath": "passwd", "readOnly": True}
    pod["containers"][0]["volumeMounts"].append(mount)
    return template


def custom_pod(engine: Engine, launch: OwnLaunch, custom: CustomSettings, component: Component) -> Manifest:
    """Return a component's pod spec, which keeps whatever the user's template says.

    `custom_problems` has refused whatever would collide.
    """
    pod: Manifest = _DEFAULTS | deepcopy(component.template["spec"])
    for each in (*pod["containers"], *(pod.get("initContainers") or ())):
        _default(each, "image", engine.spec.image)
    container = pod["containers"][0]
    environment = {**launch.environment, **({DATA_VARIABLE: DATA_PATH} if component.main else {})}
    # Our variables come first, so that the user's can refer to them.
    container["env"] = [
        *field_variables({HOST_VARIABLE: "status.podIP"}),
        *_variables(engine, environment, launch.secrets),
        *(container.get("env") or ()),
    ]
    if component.main or component.reports_position:
        _default(
            container, "readinessProbe", {"tcpSocket": {"port": custom.control_port}, "periodSeconds": 2}
        )
    if not component.main:
        # A companion prefers the main pod's node, so that one node's drain or loss touches one engine.
        _default(pod, "affinity", _preferring("podAffinity", {names.ENGINE_LABEL: engine.name}))
        return pod
    _default(pod, "affinity", _apart(engine))
    pod.setdefault("terminationGracePeriodSeconds", _GRACE_S)
    pod["volumes"] = [_volume(engine), *(pod.get("volumes") or ())]
    mount = {"name": DATA_VOLUME, "mountPath": DATA_PATH}
    container["volumeMounts"] = [mount, *(container.get("volumeMounts") or ())]
    _default(container, "resources", msgspec.to_builtins(engine.spec.resources))
    container["resources"] = with_default_requests(container["resources"], pod.get("resources") or {})
    _default(container, "lifecycle", {})
    _default(container["lifecycle"], "preStop", {"sleep": {"seconds": _linger_s(pod)}})
    return pod


def _linger_s(pod: Manifest) -> int:
    """Return the length of the preStop sleep. The API server refuses one longer than the grace period."""
    grace_s = pod["terminationGracePeriodSeconds"]
    return min(LINGER_S, grace_s) if isinstance(grace_s, int) else LINGER_S


def _default(target: Manifest, key: str, value: object) -> None:
    target[key] = target.get(key) or value


def _variables(engine: Engine, plain: Mapping[str, str], secrets: Mapping[str, str]) -> list[Manifest]:
    return variables(plain) + secret_variables(names.credentials_name(engine.spec.subdomain), secrets)


def _volume(engine: Engine) -> Manifest:
    return {"name": DATA_VOLUME, "persistentVolumeClaim": {"claimName": engine.name}}


def _apart(engine: Engine) -> Manifest:
    return _preferring("podAntiAffinity", LABELS | {names.SUBDOMAIN_LABEL: engine.spec.subdomain})


def _preferring(kind: str, labels: Mapping[str, str]) -> Manifest:
    term = {"weight": 100, "podAffinityTerm": per_node(labels)}
    return {kind: {"preferredDuringSchedulingIgnoredDuringExecution": [term]}}
