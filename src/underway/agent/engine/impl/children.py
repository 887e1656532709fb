"""This module builds the objects that make up an engine, as pure functions of its Engine."""

import hashlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import msgspec
from msgspec.structs import replace

from underway.agent.engine.impl.labels import PART_LABEL, PART_OF_LABEL, companion_labels, engine_labels
from underway.agent.engine.impl.placement import Placement
from underway.agent.engine.impl.pod_specs import custom_pod, stock_template
from underway.agent.engine.impl.users import USER_ANNOTATION, ids_for
from underway.api import ENGINE, GROUP, Component, Engine, Object, PullSecret, Unparsed, names
from underway.core.kube import Manifest, Pod, fitted, if_unchanged, with_pull_secrets
from underway.drivers import Driver, Launch, without_live_config

_TEMPLATE_ANNOTATION = f"{GROUP}/template"
_APPLIED_ANNOTATION = f"{GROUP}/applied"
_PLACE_ANNOTATION = f"{GROUP}/place"
_PLACEMENT_ANNOTATION = f"{GROUP}/placement"
_ORDER_ANNOTATION = f"{GROUP}/order"
_CONTAINERS_ANNOTATION = f"{GROUP}/containers"
_PULL_SECRETS_ANNOTATION = f"{GROUP}/pull-secrets"


@dataclass(frozen=True)
class Local:
    """These facts of the cluster go into an engine's next pod. No digest has them."""

    volume_user: int | None = None
    own_ids: Mapping[str, int] = field(default_factory=dict)
    pull_secrets: Sequence[PullSecret] = ()


def components(engine: Engine) -> Sequence[Component]:
    """Return the engine's components. An engine that runs a stock image has none."""
    return engine.spec.custom.components if engine.spec.custom else ()


def set_name(engine: str, component: Component) -> str:
    return engine if component.main else f"{engine}-{component.name}"


def set_names(engine: Engine) -> list[str]:
    return [set_name(engine.name, each) for each in components(engine)] or [engine.name]


def pod_name(stateful_set: str) -> str:
    """Return the name of a StatefulSet's one pod. The main pod's StatefulSet has the engine's name."""
    return f"{stateful_set}-0"


def template_of(child: Object) -> str | None:
    """Return the digest of the pod templates that a StatefulSet or a pod was made from."""
    return child.metadata.annotations.get(_TEMPLATE_ANNOTATION)


def place_of(pod: Object) -> int:
    """Return the place that a component had in the start order when its pod was made.

    The spec may have another order by now.
    """
    return int(pod.metadata.annotations.get(_PLACE_ANNOTATION, 0))


def order_of(pod: Object) -> str | None:
    """Return the ID of the recovery order for which a component's pod was made."""
    return pod.metadata.annotations.get(_ORDER_ANNOTATION)


def own_containers(pod: Pod) -> Sequence[str]:
    """Return the names of the containers that are the engine. A sidecar's fate is not the engine's."""
    if PART_OF_LABEL not in pod.metadata.labels:
        return [names.ENGINE_CONTAINER]
    said = pod.metadata.annotations.get(_CONTAINERS_ANNOTATION, "")
    return said.split() or [each.name for each in pod.spec.containers]


def made_for(stateful_set: Object, engine: Engine) -> bool:
    """Return whether the StatefulSet was applied for this very spec, by any version of Underway."""
    return stateful_set.metadata.annotations.get(_APPLIED_ANNOTATION) == _edition(engine)


def placed_by(child: Object, engine: Engine, placement: Placement) -> bool:
    """Return whether the main StatefulSet, or its pod, has that placement."""
    at_launch = _placement_digest(engine, Placement(engine.spec.nodes))
    return child.metadata.annotations.get(_PLACEMENT_ANNOTATION, at_launch) == _placement_digest(
        engine, placement
    )


def template_digest(engine: Engine, driver: Driver) -> str:
    """Return a digest of all the engine's pod templates.

    A recovery order is part of the digest, so that an order gives the engine new pods as any change does.
    The settings that a running engine takes are not.
    """
    engine = replace(engine, spec=without_live_config(driver, engine.name, engine.spec))
    templates, asked = _templates(engine, driver, Placement(engine.spec.nodes), Local()), engine.spec.pod
    pods = list(templates.items()) if components(engine) else templates[engine.name]["spec"]
    if asked.labels or asked.annotations:
        pods = [pods, asked.labels, asked.annotations]
    content = msgspec.json.encode([pods, engine.spec.order and engine.spec.order.id], order="sorted")
    return hashlib.sha256(content).hexdigest()[:12]


def stateful_sets(engine: Engine, driver: Driver, placement: Placement, local: Local) -> dict[str, Manifest]:
    """Return the engine's StatefulSets by name. That of a component has no pod until its turn has come."""
    digest, manifests = {_TEMPLATE_ANNOTATION: template_digest(engine, driver)}, {}
    own = {set_name(engine.name, each): _containers_note(each) for each in components(engine)}
    for name, template in _templates(engine, driver, placement, local).items():
        template = with_pull_secrets(template, local.pull_secrets)
        about = template["metadata"]
        placed = {_PLACEMENT_ANNOTATION: _placement_digest(engine, placement)} if name == engine.name else {}
        about["annotations"] = about.get("annotations", {}) | digest | placed | own.get(name, {})
        ours = {
            key: value
            for key, value in about["labels"].items()
            if key.startswith(f"{GROUP}/") or key in names.MANAGED_BY
        }
        selector = [names.ENGINE_LABEL] if name == engine.name else [PART_OF_LABEL, PART_LABEL]
        annotations = digest | placed | {_APPLIED_ANNOTATION: _edition(engine)}
        annotations[_PULL_SECRETS_ANNOTATION] = _listed(local.pull_secrets)
        manifests[name] = {
            "metadata": _owned(engine) | {"name": name, "labels": ours, "annotations": annotations},
            "spec": {
                "replicas": 0 if components(engine) else 1,
                "serviceName": name,
                "selector": {"matchLabels": {key: ours[key] for key in selector}},
                # Only the engine-operator may restart an engine.
                "updateStrategy": {"type": "OnDelete"},
                "podManagementPolicy": "Parallel",
                "revisionHistoryLimit": 1,
                "template": template,
            },
        }
    return manifests


def renewal(present: Object, manifest: Manifest) -> list[Manifest]:
    """Return a JSON patch that replaces the template whole, so that whatever was removed from it goes too."""
    about = present.metadata
    return [
        {"op": "add", "path": "/metadata/labels", "value": about.labels | manifest["metadata"]["labels"]},
        {
            "op": "add",
            "path": "/metadata/annotations",
            "value": about.annotations | manifest["metadata"]["annotations"],
        },
        {"op": "add", "path": "/metadata/ownerReferences", "value": manifest["metadata"]["ownerReferences"]},
        {"op": "replace", "path": "/spec/template", "value": manifest["spec"]["template"]},
    ]


def stays_in_place(present: Object, engine: Engine, driver: Driver) -> bool:
    """Return whether a new spec must leave the StatefulSet's template as an earlier version has made it."""
    return engine.spec.in_place and template_of(present) != template_digest(engine, driver)


def acknowledgement(engine: Engine) -> Manifest:
    """Return a patch that marks a StatefulSet as applied for this spec, and leaves its template."""
    return {"metadata": {"annotations": {_APPLIED_ANNOTATION: _edition(engine)}}}


def new_placement(engine: Engine, driver: Driver, placement: Placement) -> list[Manifest]:
    """Return a JSON patch that changes only the main StatefulSet's placement.

    The rest of the template may come from an earlier version of Underway.
    """
    affinity = _templates(engine, driver, placement, Local())[engine.name]["spec"]["affinity"]
    digest = _placement_digest(engine, placement)
    annotation = f"/metadata/annotations/{_PLACEMENT_ANNOTATION.replace('/', '~1')}"
    return [
        {"op": "add", "path": annotation, "value": digest},
        {"op": "add", "path": f"/spec/template{annotation}", "value": digest},
        {"op": "add", "path": "/spec/template/spec/affinity", "value": affinity},
    ]


def has_pull_secrets(stateful_set: Object, secrets: Sequence[PullSecret]) -> bool:
    return stateful_set.metadata.annotations.get(_PULL_SECRETS_ANNOTATION, "") == _listed(secrets)


def new_pull_secrets(present: Unparsed, secrets: Sequence[PullSecret]) -> Manifest:
    """Return a patch that changes only the cluster's pull Secrets. Those of a user's own template stay."""
    earlier = present.metadata.annotations.get(_PULL_SECRETS_ANNOTATION, "").split()
    listed = present.spec["template"]["spec"].get("imagePullSecrets") or ()
    others = {"imagePullSecrets": [each for each in listed if each.get("name") not in earlier]}
    template = with_pull_secrets({"spec": others}, secrets)
    about = {"annotations": {_PULL_SECRETS_ANNOTATION: _listed(secrets)}}
    return if_unchanged(present, {"metadata": about, "spec": {"template": template}})


def service(engine: Engine, driver: Driver) -> Manifest:
    """Return the engine's Service. The engine advertises the Service's address, which outlasts every pod."""
    ports = [{"name": "engine", "port": driver.port(engine.spec)}]
    if custom := engine.spec.custom:
        ports.append({"name": "control", "port": custom.control_port})
    else:
        ports.append(
            {"name": "tls", "port": driver.port(engine.spec) + 1, "targetPort": tls_port_of(driver, engine)}
        )
    return {
        "metadata": _owned(engine),
        "spec": {
            "selector": {names.ENGINE_LABEL: engine.name},
            "publishNotReadyAddresses": True,
            "ports": ports,
        },
    }


def tls_port_of(driver: Driver, engine: Engine) -> int:
    """Return the port on which a stock engine's pod takes TLS, if the pod has a certificate."""
    launch = driver.launch(engine.name, engine.spec)
    assert isinstance(launch, Launch)
    return launch.tls_port


def budget(engine: Engine, evictable: bool) -> Manifest:
    label, everything = (PART_OF_LABEL, "100%") if components(engine) else (names.ENGINE_LABEL, 1)
    return {
        "metadata": _owned(engine),
        "spec": {
            "selector": {"matchLabels": {label: engine.name}},
            "minAvailable": 0 if evictable else everything,
            # Even an open budget would otherwise refuse a pod that is not ready, as with a failed sidecar.
            "unhealthyPodEvictionPolicy": "AlwaysAllow" if evictable else "IfHealthyBudget",
        },
    }


def claim(engine: Engine, user: int | None) -> Manifest:
    """Return the engine's volume claim. The claim has no owner, so that it is never garbage-collected."""
    storage = engine.spec.storage
    spec = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": storage.size}}}
    mark = {} if user is None else {USER_ANNOTATION: str(user)}
    return {
        "metadata": {"name": engine.name, "labels": engine_labels(engine), "annotations": mark},
        "spec": spec | ({"storageClassName": storage.class_name} if storage.class_name else {}),
    }


def main_template(engine: Engine, driver: Driver, local: Local) -> Manifest:
    return _templates(engine, driver, Placement(engine.spec.nodes), local)[engine.name]


def _templates(engine: Engine, driver: Driver, placement: Placement, local: Local) -> dict[str, Manifest]:
    templates = _unplaced_templates(engine, driver, local)
    main = templates[engine.name]["spec"]
    main["affinity"] = placement.narrow(main["affinity"])
    return templates


def _unplaced_templates(engine: Engine, driver: Driver, local: Local) -> dict[str, Manifest]:
    launch, custom = driver.launch(engine.name, engine.spec), engine.spec.custom
    if isinstance(launch, Launch):
        ids = ids_for(engine, local.volume_user or launch.user, local.own_ids)
        return {engine.name: stock_template(engine, launch, driver.port(engine.spec), ids)}
    assert custom is not None
    of_companions = replace(engine.spec.pod, env=None, sidecars=None, volumes=None, volume_mounts=None)
    return {
        set_name(engine.name, component): fitted(
            {
                "metadata": _component_metadata(engine, component, place),
                "spec": custom_pod(engine, launch, custom, component),
            },
            engine.spec.pod if component.main else of_companions,
        )
        for place, component in enumerate(custom.components)
    }


def _containers_note(component: Component) -> dict[str, str]:
    return {
        _CONTAINERS_ANNOTATION: " ".join(each["name"] for each in component.template["spec"]["containers"])
    }


def _listed(secrets: Sequence[PullSecret]) -> str:
    return " ".join(each.name for each in secrets)


def _component_metadata(engine: Engine, component: Component, place: int) -> Manifest:
    given, order = component.template.get("metadata") or {}, engine.spec.order
    labels = engine_labels(engine) if component.main else companion_labels(engine)
    labels |= {PART_OF_LABEL: engine.name, PART_LABEL: component.name}
    annotations = {_PLACE_ANNOTATION: str(place)} | ({_ORDER_ANNOTATION: order.id} if order else {})
    return {
        "labels": (given.get("labels") or {}) | labels,
        "annotations": (given.get("annotations") or {}) | annotations,
    }


def _placement_digest(engine: Engine, placement: Placement) -> str:
    """Digest the placement together with this very spec, since a new spec replaces the template whole."""
    return hashlib.sha256(msgspec.json.encode([_edition(engine), placement])).hexdigest()[:12]


def _edition(engine: Engine) -> str:
    return f"{engine.metadata.uid}/{engine.metadata.generation}"


def _owned(engine: Engine) -> Manifest:
    owner = ENGINE.reference(engine) | {"controller": True}
    return {"name": engine.name, "labels": engine_labels(engine), "ownerReferences": [owner]}
