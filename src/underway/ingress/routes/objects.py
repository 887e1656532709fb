"""This module runs admission on the objects in a file, without a cluster."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

import msgspec

from underway.api import ROUTE, Kind, Object, Route, RouteSpec, Schema, schema_of
from underway.core import Refused
from underway.core.kube import ENDPOINT_SLICE, SECRET, SERVICE, EndpointSlice, Secret, Service
from underway.ingress.routes.catalogue import Catalogue
from underway.ingress.routes.files import Document, documents_in, read_content
from underway.ingress.routes.impl.rejection import printable, quoted
from underway.ingress.routes.model import Routing, Verdict

_KINDS: dict[str, Kind[Object]] = {each.name: each for each in (ROUTE, SERVICE, ENDPOINT_SLICE, SECRET)}
_TOP_FIELDS = ("apiVersion", "kind", "metadata", "spec", "status")
_METADATA_FIELDS = (
    *("name", "namespace", "labels", "annotations", "generateName", "finalizers", "ownerReferences"),
    *("uid", "resourceVersion", "generation", "creationTimestamp", "managedFields", "selfLink"),
    *("deletionTimestamp", "deletionGracePeriodSeconds", "clusterName"),
)
_MAX_KINDS_NAMED = 20


class Objects(msgspec.Struct, frozen=True):
    routes: tuple[Route, ...] = ()
    services: tuple[Service, ...] = ()
    slices: tuple[EndpointSlice, ...] = ()
    secrets: tuple[Secret, ...] = ()
    skipped: str = ""
    """This names the other kinds in the file, for a message."""


def admit_all(objects: Objects, env: Mapping[str, str]) -> tuple[Routing, list[Verdict]]:
    catalogue = Catalogue(env)
    for route in objects.routes:
        catalogue.put_route(route.full_name, route)
    for endpoint_slice in objects.slices:
        catalogue.put_slice(endpoint_slice.full_name, endpoint_slice)
    secrets = {each.full_name: each for each in objects.secrets}
    for name in catalogue.wanted_secrets():
        catalogue.put_secret(name, secrets.get(name, "it is not among the objects given"))
    return catalogue.routing, catalogue.take()[1]


def read_objects(file: Path) -> Objects:
    try:
        return objects_in(documents_in(read_content(file), file))
    except Refused as error:
        raise Refused(f"{file}: {error}") from None


def objects_in(documents: Sequence[Document]) -> Objects:
    """Return the objects as the API server would store them.

    Raise Refused for what the API server would not take, and if there is no Route.
    """
    found: dict[tuple[str, str], Object] = {}
    others = []
    spec_schema = schema_of(RouteSpec)
    for each in documents:
        if kind := _kind(each):
            made = _object(each.place, kind, each.body, spec_schema)
            if found.setdefault((kind.name, made.full_name), made) is not made:
                raise Refused(f"{each.place}: {kind.name} {quoted(made.full_name)} is given twice; keep one")
        else:
            others.append(each)
    if not any(kind == ROUTE.name for kind, _ in found):
        skipped = f"; kinds skipped: {kinds_of(others)}" if others else ""
        raise Refused(f"it has no Route of {ROUTE.api_version}{skipped}")
    return Objects(
        tuple(each for each in found.values() if isinstance(each, Route)),
        tuple(each for each in found.values() if isinstance(each, Service)),
        tuple(each for each in found.values() if isinstance(each, EndpointSlice)),
        tuple(each for each in found.values() if isinstance(each, Secret)),
        kinds_of(others),
    )


def kinds_of(documents: Iterable[Document]) -> str:
    labels = sorted({each.label for each in documents if each.kind})
    return ", ".join(labels[:_MAX_KINDS_NAMED]) + " and more" * (len(labels) > _MAX_KINDS_NAMED)


def is_meant_as_route(document: Document) -> bool:
    return document.kind == ROUTE.name or document.group == _group(ROUTE)


def _kind(document: Document) -> Kind[Object] | None:
    """Return the document's kind, or None if that kind is not the router's concern."""
    place, name, group = document.place, document.kind, document.group
    if not name:
        raise Refused(f"{place} is not a Kubernetes object, since it has no kind")
    # Knative has a Route and a Service too. OpenShift 3 had its Route in the core group.
    if (kind := _KINDS.get(name)) and group in ("", _group(kind)):
        if name == ROUTE.name and document.api_version not in ("", "v1", ROUTE.api_version):
            raise Refused(f"{place}: apiVersion is {quoted(document.api_version)}, not {ROUTE.api_version}")
        return kind
    if group == _group(ROUTE):
        raise Refused(f"{place}: {group} has no kind {quoted(name)}, only Route")
    return None


def _group(kind: Kind[Object]) -> str:
    return kind.api_version.rpartition("/")[0]


def _object(place: str, kind: Kind[Object], given: Any, spec_schema: Schema) -> Object:
    try:
        manifest = _without_nulls(given)
        name = msgspec.convert(manifest, Object).name
        place = f"{place}, {kind.name} {quoted(name)}"
        manifest["metadata"]["namespace"] = manifest["metadata"].get("namespace") or "default"
        if kind.name == ROUTE.name:
            _check_names(given, _TOP_FIELDS, "the top level")
            _check_names(given["metadata"], _METADATA_FIELDS, "metadata")
            _check_fields(manifest.get("spec"), spec_schema, "spec")
            # The API server makes an empty text of an annotation with no value.
            for key in given["metadata"].get("annotations") or ():
                manifest["metadata"]["annotations"].setdefault(key, "")
        elif kind.name == SERVICE.name:
            _default_target_ports(manifest)
        elif kind.name == SECRET.name:
            _encode_string_data(manifest)
        return msgspec.convert(manifest, kind.type)
    except RecursionError:
        raise Refused("it is nested too deeply") from None
    except ValueError as error:
        problem = printable(str(error), 300).replace("`$.", "`")
        hint = "; put the value in quotes" if re.match("Expected `str`, got `[bif]", problem) else ""
        raise Refused(f"{place}: {problem}{hint}") from None


def _without_nulls(node: Any) -> Any:
    """Return a copy without nulls. It is a copy so that what YAML's aliases share can be changed."""
    if isinstance(node, dict):
        return {key: _without_nulls(value) for key, value in node.items() if value is not None}
    return [_without_nulls(each) for each in node] if isinstance(node, list) else node


def _check_names(node: Mapping[str, Any], known: Sequence[str], path: str) -> None:
    """Refuse unknown fields.

    A misspelt or misplaced field would be dropped in silence, and TLS or an allowlist with it.
    """
    for key in node:
        if key not in known:
            raise ValueError(f"{path} has no field {quoted(key)}, only {', '.join(known)}")


def _check_fields(node: Any, schema: Schema, path: str) -> None:
    if isinstance(node, dict) and "properties" in schema:
        _check_names(node, list(schema["properties"]), path)
        for key, value in node.items():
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
