"""This module reads and compares Helm values."""

import contextlib
from collections.abc import Iterator
from decimal import Decimal
from functools import reduce
from typing import Any

import msgspec

from underway.core import Refused, some
from underway.core.yaml import merged
from underway.releases.manifests import values_documents

Values = dict[str, Any]

_KEYS_NAMED = 8


def beyond(values: Values, stated: Values) -> Values:
    """Return the part of `values` of which `stated` says nothing."""
    rest = {}
    for key, value in values.items():
        if key not in stated:
            rest[key] = value
        elif (
            isinstance(value, dict) and isinstance(stated[key], dict) and (more := beyond(value, stated[key]))
        ):
            rest[key] = more
    return rest


def unmet(wanted: Values, values: Values) -> Values:
    """Return the part of `wanted` that `values` do not have."""
    rest: Values = {}
    for key, value in wanted.items():
        held = values.get(key, {} if value == {} else None)
        if isinstance(value, dict) and isinstance(held, dict):
            rest |= {key: more} if (more := unmet(value, held)) else {}
        elif _as_helm_holds(value) != _as_helm_holds(held):
            rest[key] = value
    return rest


def _as_helm_holds(value: Any) -> Any:
    """Convert a value for comparison. In Helm every number is a float, and none equals a boolean."""
    if isinstance(value, dict):
        return {key: _as_helm_holds(each) for key, each in value.items()}
    if isinstance(value, list):
        return [_as_helm_holds(each) for each in value]
    return ("number", float(Decimal(value))) if type(value) in (int, float) else value


def named_keys(values: Values) -> str:
    """List the keys of the values for a message, which must show no value."""
    return some(sorted(_key_paths(values)), _KEYS_NAMED)


def _key_paths(values: Values) -> Iterator[str]:
    for key, value in values.items():
        if value and isinstance(value, dict):
            yield from (f"{key}.{path}" for path in _key_paths(value))
        else:
            yield key


def read_values(text: str, source: str) -> Values:
    # What we wrote ourselves may be beyond the limits for YAML.
    with contextlib.suppress(msgspec.DecodeError, RecursionError):
        return msgspec.json.decode(text, type=Values)
    try:
        return reduce(merged, values_documents(text), {})
    except Refused as error:
        raise Refused(f"cannot read the values in {source}: {error}") from None
