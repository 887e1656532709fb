"""This module checks a custom engine's settings for faults that the schema cannot see.

It also checks that the pod templates leave alone what Underway sets.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from underway.api import names
from underway.api.meta import GROUP, Part

DATA_VOLUME = "data"
DATA_PATH = "/data"
VARIABLE_PREFIX = "UNDERWAY_"
MAX_TEMPLATE_BYTES = 16 * 1024
"""Templates travel in each report of an engine, and all of a topology's must fit into one object."""


class _Named(Part, frozen=True, kw_only=True):
    name: str


class _Mount(_Named, frozen=True, kw_only=True):
    mount_path: str


class _Resources(Part, frozen=True, kw_only=True):
    requests: dict[str, Any] | None = None
    limits: dict[str, Any] | None = None


class _Container(_Named, frozen=True, kw_only=True):
    image: str | None = None
    env: tuple[_Named, ...] | None = None
    volume_mounts: tuple[_Mount, ...] | None = None
    resources: _Resources | None = None
    lifecycle: dict[str, Any] | None = None


class _Spec(Part, frozen=True, kw_only=True):
    containers: Annotated[tuple[_Container, ...], Meta(min_length=1)]
    init_containers: tuple[_Container, ...] | None = None
    volumes: tuple[_Named, ...] | None = None
    resources: _Resources | None = None
    restart_policy: str | None = None


class _Metadata(Part, frozen=True, kw_only=True, forbid_unknown_fields=True):
    labels: dict[str, str] | None = None
    annotations: dict[str, str] | None = None


class _Template(Part, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """The parts of a pod template that Underway adds to. The API server judges the rest."""

    spec: _Spec
    metadata: _Metadata | None = None


def custom_problems(entry: Mapping[str, Any]) -> Iterator[str]:
    """Yield the faults under `custom`, each starting with its path. `entry` must already fit the schema."""
    custom = entry.get("custom")
    if (entry["driver"] == "custom") != (custom is not None):
        yield "custom: only the custom driver takes it" if custom else "custom: the custom driver needs it"
        return
    if custom is None:
        return
    if custom["port"] == custom["controlPort"]:
        yield "custom.controlPort: it must differ from the port, which clients reach"
    components = custom["components"]
    if (mains := sum(bool(each.get("main")) for each in components)) != 1:
        yield f"custom.components: exactly one needs `main: true`, not {mains}"
    first: dict[str, int] = {}
    for index, component in enumerate(components):
        path, name = f"custom.components[{index}]", component["name"]
        if first.setdefault(name, index) != index:
            yield f"{path}.name: {name!r} is already the name of component {first[name]}"
        if component.get("main") and component.get("reportsPosition"):
            yield f"{path}.reportsPosition: it is for companions; the main component always reports one"
        yield from (f"{path}.template{each}" for each in _template_problems(component, entry))


def _template_problems(component: Mapping[str, Any], entry: Mapping[str, Any]) -> Iterator[str]:
    if (size := len(msgspec.json.encode(component["template"]))) > MAX_TEMPLATE_BYTES:
        yield f": {size} bytes is too long; the limit is {MAX_TEMPLATE_BYTES}, so put files in a ConfigMap"
        return
    try:
        template = msgspec.convert(component["template"], _Template)
    except msgspec.ValidationError as error:
        fault, _, path = str(error).partition(" - at `$")
        yield f"{path.removesuffix('`').replace('[...]', '')}: {fault}"
        return
    metadata, spec = template.metadata or _Metadata(), template.spec
    for field, keys in ("labels", metadata.labels), ("annotations", metadata.annotations):
        for key in keys or ():
            if key.startswith(f"{GROUP}/") or (field == "labels" and key in names.MANAGED_BY):
                yield f".metadata.{field}.{key}: Underway sets this itself"
    if spec.restart_policy not in (None, "Always"):
        yield ".spec.restartPolicy: it can only be Always"
    for index, volume in enumerate(spec.volumes or ()):
        if volume.name == DATA_VOLUME:
            yield f".spec.volumes[{index}].name: {DATA_VOLUME!r} is the engine's volume, which Underway adds"
    container = spec.containers[0]
    for index, variable in enumerate(container.env or ()):
        path = f".spec.containers[0].env[{index}].name"
        if variable.name.startswith(VARIABLE_PREFIX):
            yield f"{path}: variables that start with {VARIABLE_PREFIX} are Underway's"
        elif variable.name in (entry.get("config") or {}):
            yield f"{path}: config sets {variable.name} too"
    if component.get("main"):
        yield from (f".spec.containers[0]{each}" for each in _main_problems(container, entry))
    else:
        yield from _companion_problems(spec)


def _companion_problems(spec: _Spec) -> Iterator[str]:
    for field, containers in ("containers", spec.containers), ("initContainers", spec.init_containers or ()):
        for index, container in enumerate(containers):
            if any(mount.name == DATA_VOLUME for mount in container.volume_mounts or ()):
                yield f".spec.{field}[{index}].volumeMounts: only the main component has {DATA_VOLUME!r}"


def _main_problems(container: _Container, entry: Mapping[str, Any]) -> Iterator[str]:
    if container.image:
        yield ".image: leave it out; the main container runs the sub-domain's image"
    if container.resources not in (None, _Resources()) and any((entry.get("resources") or {}).values()):
        yield ".resources: the sub-domain's resources are for this container; give only one of the two"
    for index, mount in enumerate(container.volume_mounts or ()):
        if re.fullmatch(f"{DATA_PATH}/*", mount.mount_path):
            yield f".volumeMounts[{index}].mountPath: Underway mounts the engine's volume at {DATA_PATH}"
