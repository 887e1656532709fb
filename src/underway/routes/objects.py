"""Admission without a cluster, of the objects in a file."""

import base64
import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

import msgspec

from underway.api import ROUTE, Kind, Object, Route, RouteSpec, Schema, schema_of
from underway.core import Refused
from underway.kube import ENDPOINT_SLICE, SECRET, SERVICE, EndpointSlice, Secret, Service, full_name
from underway.kube.documents import Dialect, parse_documents
from underway.routes.catalogue import Catalogue
from underway.routes.impl.rejection import printable, quoted
from underway.routes.model import Routing, Verdict

MAX_BYTES = 64 << 20
_MAX_NODES = 5_000_000

_KINDS: dict[str, Kind[Object]] = {each.name: each for each in (ROUTE, SERVICE, ENDPOINT_SLICE, SECRET)}
_BLANK = re.compile(r"\s*")


class Objects(msgspec.Struct, frozen=True):
    routes: tuple[Route, ...] = ()
    services: tuple[Service, ...] = ()
    slices: tuple[EndpointSlice, ...] = ()
    secrets: tuple[Secret, ...] = ()


def admit_all(objects: Objects, env: Mapping[str, str]) -> tuple[Routing, list[Verdict]]:
    catalogue = Catalogue(env)
    for route in objects.routes:
        catalogue.put_route(_name(route), route)
    for endpoint_slice in objects.slices:
        catalogue.put_slice(_name(endpoint_slice), endpoint_slice)
    secrets = {_name(each): each for each in objects.secrets}
    for name in catalogue.wanted_secrets():
        catalogue.put_secret(name, secrets.get(name, "it is not among the objects given"))
    return catalogue.routing, catalogue.take()[1]


def read_objects(file: Path) -> Objects:
    """As the API server would store them. Refused, with the place, for what it would not take."""
    found: dict[tuple[str, str], Object] = {}
    spec_schema = schema_of(RouteSpec)
    try:
        for number, document in enumerate(_documents(_text(file)), 1):
            for place, kind, manifest in _manifests(document, f"document {number}"):
                made = _object(place, kind, manifest, spec_schema)
                if found.setdefault((kind.name, _name(made)), made) is not made:
                    raise Refused(f"{place}: {kind.name} {quoted(_name(made))} is given twice; keep one")
    except RecursionError:
        raise Refused(f"{file}: it is nested too deeply") from None
    except Refused as error:
        raise Refused(f"{file}: {error}") from None
    return Objects(
        tuple(each for each in found.values() if isinstance(each, Route)),
        tuple(each for each in found.values() if isinstance(each, Service)),
        tuple(each for each in found.values() if isinstance(each, EndpointSlice)),
        tuple(each for each in found.values() if isinstance(each, Secret)),
    )


def _name(of: Object) -> str:
    return full_name(of.metadata.namespace, of.name)


def _text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"cannot read it: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES >> 20} MiB, which is the limit")
    try:
        # PowerShell saves what kubectl prints as UTF-16.
        return content.decode(json.detect_encoding(content))
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refused(f"line {line} is not UTF-8; save the file as UTF-8") from None


def _documents(text: str) -> list[Any]:
    try:
        return list(_json_documents(text))
    except ValueError:
        return parse_documents(text, Dialect("kubectl", _MAX_NODES, may_quote=False))


def _json_documents(text: str) -> Iterator[Any]:
    """One after another, as jq prints them."""
    decoder, end = json.JSONDecoder(), 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        document, end = decoder.raw_decode(text, blank.end())
        yield document


def _manifests(document: Any, place: str, implied: str = "") -> Iterator[tuple[str, Kind[Object], Any]]:
    """`implied` is the kind of the items in a list such as RouteList, which do not repeat it."""
    if document is None:
        return
    if isinstance(document, list):
        for number, item in enumerate(document, 1):
            yield from _manifests(item, f"{place}, item {number}", implied)
        return
    name = document.get("kind", implied) if isinstance(document, dict) else None
    if not name or not isinstance(name, str):
        raise Refused(f"{place} is not a Kubernetes object, since it has no kind")
    # Knative has a Route and a Service too. OpenShift 3 had its Route in the core group.
    group = str(document.get("apiVersion", "")).rpartition("/")[0]
    if name.endswith("List") and "items" in document:
        yield from _manifests(document["items"], place, name.removesuffix("List"))
    elif (kind := _KINDS.get(name)) and group in ("", _group(kind)):
        yield place, kind, document
    elif group == _group(ROUTE):
        raise Refused(f"{place}: {group} has no kind {quoted(name)}, only Route")


def _group(kind: Kind[Object]) -> str:
    return kind.api_version.rpartition("/")[0]


def _object(place: str, kind: Kind[Object], given: Any, spec_schema: Schema) -> Object:
    manifest = _without_nulls(given)
    try:
        name = msgspec.convert(manifest, Object).name
        place = f"{place}, {kind.name} {quoted(name)}"
        manifest["metadata"]["namespace"] = manifest["metadata"].get("namespace") or "default"
        if kind.name == ROUTE.name:
            _check_fields(manifest.get("spec"), spec_schema, "spec")
        elif kind.name == SERVICE.name:
            _default_target_ports(manifest)
        elif kind.name == SECRET.name:
            _encode_string_data(manifest)
        return msgspec.convert(manifest, kind.type)
    except ValueError as error:
        problem = printable(str(error), 300).replace("`$.", "`")
        hint = "; put the value in quotes" if re.match("Expected `str`, got `[bif]", problem) else ""
        raise Refused(f"{place}: {problem}{hint}") from None


def _without_nulls(node: Any) -> Any:
    """A copy, so that what YAML's aliases share can be changed."""
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None}
    return [_without_nulls(each) for each in node] if isinstance(node, list) else node


def _check_fields(node: Any, schema: Schema, path: str) -> None:
    """A misspelt field would be dropped in silence, and TLS or a canary with it."""
    if isinstance(node, dict) and "properties" in schema:
        for key, value in node.items():
            if key not in schema["properties"]:
                raise ValueError(f"{path} has no field {quoted(key)}, only {', '.join(schema['properties'])}")
            _check_fields(value, schema["properties"][key], f"{path}.{key}")
    elif isinstance(node, list) and "items" in schema:
        for index, item in enumerate(node):
            _check_fields(item, schema["items"], f"{path}[{index}]")


def _default_target_ports(service: dict[str, Any]) -> None:
    match service.setdefault("spec", {}):
        case {"ports": list(ports)}:
            for each in ports:
                if isinstance(each, dict) and "port" in each:
                    each.setdefault("targetPort", each["port"])


class _SecretText(msgspec.Struct, rename="camel"):
    data: dict[str, str] = {}
    string_data: dict[str, str] = {}


def _encode_string_data(secret: dict[str, Any]) -> None:
    given = msgspec.convert(secret, _SecretText)
    # The base64 command breaks its lines.
    secret["data"] = {key: "".join(text.split()) for key, text in given.data.items()} | {
        key: base64.b64encode(text.encode(errors="replace")).decode()
        for key, text in given.string_data.items()
    }
