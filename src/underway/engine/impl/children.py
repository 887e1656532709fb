"""The objects that make up an engine, as pure functions of its Engine."""

import hashlib

import msgspec

from underway.api import ENGINE, GROUP, Engine, Object, names
from underway.drivers import Driver
from underway.engine.impl.process_one import linger_command, script
from underway.kube import Manifest

CONTAINER = "engine"
LABELS = names.MANAGED_BY | {names.COMPONENT_LABEL: "engine"}

_TEMPLATE_ANNOTATION = f"{GROUP}/template"
_APPLIED_ANNOTATION = f"{GROUP}/applied"
_GRACE_S = 60


def pod_name(engine: str) -> str:
    return f"{engine}-0"


def template_of(child: Object) -> str | None:
    """The digest of the pod template that a StatefulSet or a pod was made from."""
    return child.metadata.annotations.get(_TEMPLATE_ANNOTATION)


def made_for(stateful_set: Object, engine: Engine) -> bool:
    """Whether it was applied for this very spec. Which Underway applied it does not matter."""
    return stateful_set.metadata.annotations.get(_APPLIED_ANNOTATION) == _edition(engine)


def template_digest(engine: Engine, driver: Driver) -> str:
    """An order is part of it, so that it gives the engine a new pod as any change does."""
    content = msgspec.json.encode(
        [_pod(engine, driver), engine.spec.order and engine.spec.order.id], order="sorted"
    )
    return hashlib.sha256(content).hexdigest()[:12]


def stateful_set(engine: Engine, driver: Driver) -> Manifest:
    digest = {_TEMPLATE_ANNOTATION: template_digest(engine, driver)}
    return {
        "metadata": _owned(engine) | {"annotations": digest | {_APPLIED_ANNOTATION: _edition(engine)}},
        "spec": {
            "replicas": 1,
            "serviceName": engine.name,
            "selector": {"matchLabels": {names.ENGINE_LABEL: engine.name}},
            # Only the engine-operator may restart an engine.
            "updateStrategy": {"type": "OnDelete"},
            "podManagementPolicy": "Parallel",
            "revisionHistoryLimit": 1,
            "template": {
                "metadata": {"labels": _labels(engine), "annotations": digest},
                "spec": _pod(engine, driver),
            },
        },
    }


def service(engine: Engine, driver: Driver) -> Manifest:
    """Its address is the one that the engine advertises: it outlasts every pod."""
    return {
        "metadata": _owned(engine),
        "spec": {
            "selector": {names.ENGINE_LABEL: engine.name},
            "publishNotReadyAddresses": True,
            "ports": [{"name": "engine", "port": driver.port(engine.spec)}],
        },
    }


def budget(engine: Engine, evictable: bool) -> Manifest:
    selector = {"matchLabels": {names.ENGINE_LABEL: engine.name}}
    return {"metadata": _owned(engine), "spec": {"selector": selector, "minAvailable": 0 if evictable else 1}}


def claim(engine: Engine) -> Manifest:
    """It has no owner, so that nothing ever collects it."""
    storage = engine.spec.storage
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage.size}}}
    return {
        "metadata": {"name": engine.name, "labels": _labels(engine)},
        "spec": spec | ({"storageClassName": storage.class_name} if storage.class_name else {}),
    }


def _pod(engine: Engine, driver: Driver) -> Manifest:
    spec = engine.spec
    launch = driver.launch(engine.name, spec)
    secret = names.credentials_name(spec.subdomain)
    siblings = {"matchLabels": LABELS | {names.SUBDOMAIN_LABEL: spec.subdomain}}
    apart = {
        "weight": 100,
        "podAffinityTerm": {"labelSelector": siblings, "topologyKey": "kubernetes.io/hostname"},
    }
    container = {
        "name": CONTAINER,
        "image": spec.image,
        "command": ["sh", "-c", _literal(script(launch))],
        "workingDir": launch.data_path,
        "env": [{"name": name, "value": _literal(value)} for name, value in launch.environment.items()]
        + [
            {"name": name, "valueFrom": {"secretKeyRef": {"name": secret, "key": key}}}
            for name, key in launch.secrets.items()
        ],
        "ports": [{"name": "engine", "containerPort": driver.port(engine.spec)}],
        # No liveness probe: it would kill an engine that is loading, or that is held stopped.
        "readinessProbe": {"tcpSocket": {"port": "engine"}, "periodSeconds": 2},
        "lifecycle": {"preStop": {"exec": {"command": linger_command()}}},
        "resources": msgspec.to_builtins(spec.resources),
        "volumeMounts": [{"name": "data", "mountPath": launch.data_path}],
        "securityContext": {
            "allowPrivilegeEscalation": False,
            "readOnlyRootFilesystem": True,
            "capabilities": {"drop": ["ALL"]},
        },
    }
    return {
        "automountServiceAccountToken": False,
        "enableServiceLinks": False,
        "terminationGracePeriodSeconds": _GRACE_S,
        "affinity": {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "securityContext": {
            "runAsNonRoot": True,
            "runAsUser": launch.user,
            "runAsGroup": launch.user,
            "fsGroup": launch.user,
            "fsGroupChangePolicy": "OnRootMismatch",
            "seccompProfile": {"type": "RuntimeDefault"},
        },
        "containers": [container],
        "volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": engine.name}}],
    }


def _literal(text: str) -> str:
    """Keeps the kubelet from expanding $(NAME), which could put a password where a user's text was."""
    return text.replace("$", "$$")


def _edition(engine: Engine) -> str:
    return f"{engine.metadata.uid}/{engine.metadata.generation}"


def _labels(engine: Engine) -> dict[str, str]:
    return LABELS | {names.SUBDOMAIN_LABEL: engine.spec.subdomain, names.ENGINE_LABEL: engine.name}


def _owned(engine: Engine) -> Manifest:
    owner = ENGINE.reference(engine) | {"controller": True}
    return {"name": engine.name, "labels": _labels(engine), "ownerReferences": [owner]}
