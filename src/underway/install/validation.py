"""This module checks values against the chart's schema, and puts each fault in plain words, with its path."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any

import msgspec
from jsonschema import Draft7Validator, ValidationError, validators

from underway.api import QUANTITY, constraint_problems, custom_problems
from underway.api.datasets import dataset_problems
from underway.api.table import TableSettings
from underway.core import Refused
from underway.core.oci import parse_reference
from underway.datasets.tables import settings_problems
from underway.drivers import Drivers, config_problems
from underway.install.chart import chart_folder
from underway.install.reading import read_values
from underway.install.release_values import release_problems
from underway.install.route_values import SETTING_NAME, SETTINGS_ELSEWHERE, route_problems
from underway.install.values import MAX_EXACT, ONE_LINE, PRINTABLE, RESOURCE_NAME, values_schema

_TYPES = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_ETCD_BYTES = 1536 * 1024
_ADDED_BYTES = 400
"""The API server adds about this much to each entry: defaults, and who owns each field."""
_KEYS = {
    RESOURCE_NAME: "it is not a resource, such as cpu or memory",
    SETTING_NAME: "a setting's name has capitals, digits and _, such as ROUTER_DOMAIN",
}


def problems(values: Any, drivers: Drivers) -> list[str]:
    """Return every fault in the values, each starting with its field's path."""
    values = _over(read_values(chart_folder() / "values.yaml"), values)
    validator = validators.extend(Draft7Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    errors = list(validator(values_schema(drivers)).iter_errors(values))
    found = [line for error in errors if not _said_better(error) for line in _describe(error)]
    if not found:
        entries = (values.get("topology") or {}).get("subdomains") or []
        found += _entry_problems(entries, drivers)
        found += _size_problems(entries)
        found += route_problems(values)
        found += release_problems(values)
        if not (values.get("router") or {}).get("tlsSecret"):
            found += (
                f"topology.subdomains[{index}].clientTls: it needs a certificate in router.tlsSecret"
                for index, entry in enumerate(entries)
                if entry.get("clientTls")
            )
    # Whatever Helm would refuse is refused here, even where nobody has better words for it.
    return sorted(set(found or (line for error in errors for line in _describe(error))))


def _over(defaults: Any, given: Any) -> Any:
    """Lay values over the defaults as Helm does: maps are merged, and an empty key removes its default."""
    if not (isinstance(defaults, dict) and isinstance(given, dict)):
        return given
    joined = defaults | {key: _over(defaults.get(key), value) for key, value in given.items()}
    return {key: value for key, value in joined.items() if value is not None or key not in defaults}


def _pattern(_: object, pattern: str, value: object, __: object) -> Iterator[ValidationError]:
    """Match a pattern as Helm does. Python's $ would let a final line break through."""
    if isinstance(value, str) and not re.search(pattern.replace("$", r"\Z"), value):
        yield ValidationError(f"does not match {pattern}")


def _said_better(error: ValidationError) -> bool:
    """Return whether the fault is worded better by a list of choices, a driver or `constraint_problems`."""
    if error.validator == "type" and isinstance(error.schema, dict) and "enum" in error.schema:
        return True
    if error.validator == "required" and error.validator_value == ["custom"]:
        return True
    path = set(error.schema_path)
    if {"constraints", "allOf"} <= path:
        return True
    return bool(path & {"then", "else"}) and bool(path & {"config", "custom"})


def _entry_problems(entries: list[dict[str, Any]], drivers: Drivers) -> Iterator[str]:
    first: dict[str, int] = {}
    for index, entry in enumerate(entries):
        path = f"topology.subdomains[{index}]"
        if first.setdefault(entry["name"], index) != index:
            yield f"{path}.name: {entry['name']!r} is already the name of entry {first[entry['name']]}"
        for problem in config_problems(drivers[entry["driver"]], entry.get("config") or {}):
            yield f"{path}.{problem}"
        yield from (f"{path}.{problem}" for problem in custom_problems(entry))
        yield from (f"{path}.{problem}" for problem in constraint_problems(entry))
        yield from (f"{path}.{problem}" for problem in dataset_problems(entry))
        for name, dataset in (entry.get("datasets") or {}).items():
            if name.isprintable():
                yield from (f"{path}.datasets.{name}.{problem}" for problem in _unloadable(dataset))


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


def _describe(error: ValidationError) -> Iterator[str]:
    where, schema = list(error.absolute_path), error.schema
    value: Any = error.instance
    limit: Any = error.validator_value
    assert isinstance(schema, dict)
    if error.validator == "additionalProperties" and "patternProperties" in schema:
        form = next(iter(schema["patternProperties"]))
        yield from (f"{_path([*where, key])}: {_KEYS[form]}" for key in value if not re.search(form, key))
    elif error.validator == "additionalProperties":
        known = list(schema["properties"])
        for key in value.keys() - known:
            close = difflib.get_close_matches(key, known, n=1)
            hint = f"did you mean {close[0]}?" if close else f"known here: {', '.join(known)}"
            yield f"{_path([*where, key])}: unknown key; {hint}"
    elif error.validator == "required":
        yield from (f"{_path([*where, key])}: it needs a value" for key in limit if key not in value)
    else:
        yield f"{_path(where)}: {_fault(error, value, limit)}"


def _fault(error: ValidationError, value: Any, limit: Any) -> str:
    shown = repr(value) if len(repr(value)) <= 60 else f"{repr(value)[:57]}..."
    match error.validator:
        case "type" | "minItems" | "maxItems" if list(error.absolute_path)[-2:-1] == ["constraints"]:
            return f'expected a list of two or three, such as ["@zone", MAX_PER, 2], not {shown}'
        case "type":
            wanted = _TYPES[limit if isinstance(limit, str) else limit[0]]
            hint = "; quote it" if wanted == "text" and isinstance(value, int | float) else ""
            if limit in ("integer", ["integer", "null"]) and isinstance(value, str) and value.isdigit():
                hint = "; drop the quotes"
            return f"expected {wanted}, not {'nothing' if value is None else shown}{hint}"
        case "enum":
            return f"{'nothing' if value is None else shown} is not one of: {', '.join(limit)}"
        case "minimum" | "maximum" if abs(limit) == MAX_EXACT:
            return f"Helm would round {shown}; quote it"
        case "minimum":
            return (
                f"at least {limit} {'with strict durability' if 'then' in error.schema_path else 'is needed'}"
            )
        case "maximum":
            return f"at most {limit} is allowed"
        case "maxLength" | "maxItems" | "maxProperties":
            return f"{len(value)} is too long; the limit is {limit}"
        case "minItems":
            return f"at least {limit} is needed"
        case "pattern" if limit in (PRINTABLE, ONE_LINE):
            return f"{shown} has a control character in it"
        case "pattern" if "then" in error.schema_path and error.absolute_path[-1] == "image":
            return f"{shown} needs a tag that names a major version, 17 or later"
        case "pattern" if limit == QUANTITY or error.absolute_path[-1] == "size":
            return f"{shown} does not have the form of a quantity, such as 512Mi or 10Gi"
        case "pattern" if list(error.absolute_path)[-3::2] == ["subdomains", "name"]:
            return (
                f"{shown} does not have the form of a name: a-z, 0-9 and -, with a letter first and no - last"
            )
        case "pattern":
            return f"{shown} does not have the form {limit}"
        case "not" if list(error.absolute_path)[:2] == ["routes", "env"]:
            return SETTINGS_ELSEWHERE[str(error.absolute_path[2])]
        case "not":
            return (
                f"{shown} would collide with Underway's own names: no underway- first, no -e1 or -read last"
            )
        case _:
            return error.message


def _path(parts: Iterable[str | int]) -> str:
    steps = (f"[{p}]" if isinstance(p, int) else f".{p}" if p.isprintable() else f".{p!r}" for p in parts)
    return "".join(steps).lstrip(".") or "the file"
