"""This module checks and reads a Release that is given in a file."""

import zoneinfo
from collections.abc import Iterator
from typing import Any

import msgspec

from underway.api import RELEASE, Metadata, Release, ReleaseSpec, names, schema_of
from underway.core import Refused
from underway.install.schema_faults import describe, schema_errors
from underway.install.values_schema import closed
from underway.releases.manifests import image_of, version_key

_BESIDE_THE_SPEC: dict[str, Any] = {
    "apiVersion": {"enum": [RELEASE.api_version]},
    "kind": {"enum": [RELEASE.name]},
    "metadata": {"type": "object", "required": ["name"]},
    "status": {},
}


def release_problems(document: Any) -> list[str]:
    """Return every fault of the Release, each starting with its field's path."""
    properties = _BESIDE_THE_SPEC | {"spec": closed(schema_of(ReleaseSpec))}
    required = ["apiVersion", "kind", "metadata", "spec"]
    schema = {"type": "object", "required": required, "properties": properties, "additionalProperties": False}
    document = _without_nulls(document)
    if errors := schema_errors(document, schema):
        return sorted({line for error in errors for line in describe(error)})
    if not (isinstance(name := document["metadata"]["name"], str) and names.OBJECT_NAME.fullmatch(name)):
        return [f"metadata.name: {str(name)[:60]!r} must be text of a-z, 0-9, - and ."]
    return list(_spec_problems(msgspec.convert(document["spec"], ReleaseSpec)))


def read_release(document: Any) -> Release:
    """Return the Release with only its name, namespace and spec. The cluster sets the rest."""
    if found := release_problems(document):
        raise Refused(
            found[0] + (f"; and {len(found) - 1} more, which `underway validate` lists" if found[1:] else "")
        )
    document = _without_nulls(document)
    given = document["metadata"]
    metadata = Metadata(name=given["name"], namespace=str(given.get("namespace", "")))
    return Release(metadata=metadata, spec=msgspec.convert(document["spec"], ReleaseSpec))


def _spec_problems(spec: ReleaseSpec) -> Iterator[str]:
    if version_key(spec.version) is None:
        yield f"spec.version: {spec.version!r} is not a version"
    if bool(spec.registry) == bool(spec.config_map):
        yield "spec: give either registry or configMap"
    elif spec.registry:
        try:
            image_of(spec.registry, spec.version)
        except Refused as error:
            yield f"spec.registry: {error}"
    if twice := [name for name in spec.clusters if spec.clusters.count(name) > 1]:
        yield f"spec.clusters: {twice[0]} is named twice"
    if spec.window:
        try:
            zoneinfo.ZoneInfo(spec.window.time_zone)
        except (zoneinfo.ZoneInfoNotFoundError, ValueError, OSError):
            yield f"spec.window.timeZone: {spec.window.time_zone!r} is not a zone, such as Europe/Berlin"


def _without_nulls(value: Any) -> Any:
    """Drop the null fields, as the API server does."""
    if not isinstance(value, dict):
        return value
    return {key: _without_nulls(each) for key, each in value.items() if each is not None}
