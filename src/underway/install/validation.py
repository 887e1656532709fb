"""This module checks values against the chart's schema, and then for what a schema cannot express."""

import json
from collections.abc import Iterator
from typing import Any

import msgspec
from jsonschema import ValidationError

from underway.api import names
from underway.api.datasets import dataset_problems
from underway.api.table import TableSettings
from underway.core import Refused
from underway.core.oci import parse_reference
from underway.datasets.tables import settings_problems
from underway.drivers import Drivers, entry_problems
from underway.ingress.routes import SETTINGS, Catalogue
from underway.install.reading import GivenValues, default_values, section, subdomain_entries
from underway.install.schema_faults import describe, schema_errors
from underway.install.values_schema import OWN_PODS, values_schema

NO_SUBDOMAINS = (
    "topology.subdomains: it is not given, which would stop every sub-domain; say [] if you mean it"
)

_ETCD_BYTES = 1536 * 1024
_ADDED_BYTES = 480
"""The API server adds about this much to each entry: defaults, and who owns each field."""


def problems(values: Any, drivers: Drivers) -> list[str]:
    """Return every fault in the values, each starting with its field's path."""
    of_hub = isinstance(values, dict) and "topology" in values
    values = _over(default_values(), values)
    errors = schema_errors(values, values_schema(drivers))
    found = [line for error in errors if not _said_better(error) for line in describe(error)]
    if not found:
        # These checks cover what the schema cannot express, and rely on values that have passed it.
        found = [
            *_entry_problems(values, drivers),
            *([NO_SUBDOMAINS] if of_hub and lacks_subdomains(values) else ()),
            *_own_pod_problems(values),
            *_size_problems(subdomain_entries(values)),
            *_route_problems(values),
            *_release_problems(values),
        ]
    # Whatever Helm would refuse is refused here, even where nobody has better words for it.
    return sorted(set(found or (line for error in errors for line in describe(error))))


def lacks_subdomains(values: GivenValues) -> bool:
    """Tell whether Helm would refuse these values if they were all that it is given."""
    no_hub = values.get("member") or section(values, "routes").get("alone")
    return not no_hub and section(values, "topology").get("subdomains") is None


def _over(defaults: Any, given: Any) -> Any:
    """Lay values over the defaults as Helm does: maps are merged, and an empty key removes its default."""
    if not (isinstance(defaults, dict) and isinstance(given, dict)):
        return given
    joined = defaults | {key: _over(defaults.get(key), value) for key, value in given.items()}
    return {key: value for key, value in joined.items() if value is not None or key not in defaults}


def _said_better(error: ValidationError) -> bool:
    """Return whether the fault is worded better by a list of choices, a driver or `constraint_problems`."""
    if error.validator == "type" and isinstance(error.schema, dict) and "enum" in error.schema:
        return True
    if error.validator == "required" and error.validator_value == ["custom"]:
        return True
    path = set(error.schema_path)
    if {"constraints", "allOf"} <= path:
        return True
    return bool(path & {"then", "else"}) and bool(path & {"config", "custom", "pool"})


def _entry_problems(values: GivenValues, drivers: Drivers) -> Iterator[str]:
    first: dict[str, int] = {}
    taken = {entry["name"] for entry in subdomain_entries(values)}
    for index, entry in enumerate(subdomain_entries(values)):
        path = f"topology.subdomains[{index}]"
        if first.setdefault(entry["name"], index) != index:
            yield f"{path}.name: {entry['name']!r} is already the name of entry {first[entry['name']]}"
        if section(entry, "pool").get("enabled") and (service := names.pool_service(entry["name"])) in taken:
            yield f"{path}.pool: its Service needs the name {service}, which another sub-domain has"
        for found in entry_problems(drivers[entry["driver"]], entry), dataset_problems(entry):
            yield from (f"{path}.{problem}" for problem in found)
        for name, dataset in section(entry, "datasets").items():
            if name.isprintable():
                yield from (f"{path}.datasets.{name}.{problem}" for problem in _unloadable(dataset))


def _own_pod_problems(values: GivenValues) -> Iterator[str]:
    for name in OWN_PODS:
        labels = section(section(section(values, name), "pod"), "labels")
        for key in labels.keys() & {names.NAME_LABEL, "app.kubernetes.io/instance"}:
            yield f"{name}.pod.labels.{key}: Underway sets this itself"


def _size_problems(entries: list[dict[str, Any]]) -> Iterator[str]:
    if (size := sum(len(msgspec.json.encode(entry)) + _ADDED_BYTES for entry in entries)) > _ETCD_BYTES:
        yield (
            f"topology.subdomains: they come to about {size // 1024} KiB, and etcd takes"
            f" {_ETCD_BYTES // 1024} for one Topology; move some to a topology in another namespace"
        )


def _unloadable(dataset: dict[str, Any]) -> Iterator[str]:
    """Yield the faults in a dataset's settings that the loader would refuse, whatever the file."""
    given = {key: value for key, value in dataset.items() if value is not None}
    yield from settings_problems(msgspec.convert(given, TableSettings, strict=False))
    if image := dataset["from"].get("image"):
        try:
            parse_reference(image)
        except Refused as error:
            yield f"from.image: {error}"


def _route_problems(values: GivenValues) -> Iterator[str]:
    routes = section(values, "routes")
    template = section(routes, "template")
    if template.get("configMap") and template.get("file"):
        yield "routes.template: give configMap or file, not both"
    for name, value in section(routes, "env").items():
        if name in SETTINGS:
            try:
                Catalogue({name: value if isinstance(value, str) else json.dumps(value)})
            except Refused as error:
                yield f"routes.env.{error}"
    if routes.get("alone") and subdomain_entries(values):
        yield "routes.alone: it leaves no room for topology.subdomains; say routes.enabled instead"
    if routes.get("alone") and values.get("member"):
        yield "routes.alone: a member needs its agent; say routes.enabled instead"


def _release_problems(values: GivenValues) -> Iterator[str]:
    releases = section(values, "releases")
    if releases.get("executors") and not releases.get("enabled"):
        yield "releases.executors: it needs releases.enabled"
    if releases.get("enabled") and section(values, "routes").get("alone"):
        yield "releases.enabled: it needs an agent, which routes.alone leaves out"
