"""This module checks and reads a Release that is given in a file."""

import difflib
import re
import zoneinfo
from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

import msgspec

from underway.api import RELEASE, Metadata, Release, ReleaseSpec
from underway.api.schema import schema_of
from underway.core import Refused
from underway.releases.manifests.impl.images import image_of
from underway.releases.manifests.impl.shapes import shown
from underway.releases.manifests.versions import version_key

if TYPE_CHECKING:
    from jsonschema import ValidationError

_TYPES = {"object": "a mapping", "array": "a list", "string": "text; quote it", "boolean": "true or false"}
_NAME = re.compile(r"[a-z0-9]([-.a-z0-9]{0,251}[a-z0-9])?")
_WHOLE = {
    "type": "object",
    "required": ["apiVersion", "kind", "metadata", "spec"],
    "properties": {
        "apiVersion": {"enum": [RELEASE.api_version]},
        "kind": {"enum": [RELEASE.name]},
        "metadata": {"type": "object", "required": ["name"]},
        "status": {},
    },
}


def release_problems(document: Any) -> list[str]:
    """Return every fault of the Release, each starting with its field's path."""
    # This is imported only here: the masters import this package too, and would carry 2 MiB for it.
    from jsonschema import Draft7Validator

    schema: dict[str, Any] = {**_WHOLE}
    schema["properties"] = schema["properties"] | {"spec": schema_of(ReleaseSpec)}
    document = _without_nulls(document)
    errors = Draft7Validator(schema).iter_errors(document)
    if found := [*_unknown_keys(document, schema, ""), *map(_in_words, errors)]:
        return sorted(set(found))
    if not (isinstance(name := document["metadata"]["name"], str) and _NAME.fullmatch(name)):
        return [f"metadata.name: {shown(str(name))} must be text of a-z, 0-9, - and ."]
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


def _unknown_keys(value: Any, schema: dict[str, Any], prefix: str) -> Iterator[str]:
    if isinstance(value, dict) and (known := schema.get("properties")):
        for key, each in value.items():
            if key in known:
                yield from _unknown_keys(each, known[key], f"{prefix}{key}.")
            else:
                close = difflib.get_close_matches(key, known, n=1)
                yield f"{prefix}{key}: there is no such field" + (f"; is it {close[0]}?" if close else "")


def _in_words(error: "ValidationError") -> str:
    rule: Any = error.validator_value
    match error.validator:
        case "type":
            problem = f"it must be {_TYPES[rule]}"
        case "enum":
            problem = f"it must be {' or '.join(rule)}"
        case "pattern":
            problem = f"{shown(str(error.instance))} does not match {rule}"
        case "maxLength" | "maxItems":
            problem = f"it is longer than {rule}"
        case _:
            problem = error.message
    return f"{error.json_path.removeprefix('$').removeprefix('.') or 'the Release'}: {problem}"
