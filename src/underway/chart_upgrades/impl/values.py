"""Helm values: how they are read and compared."""

import contextlib
from collections.abc import Iterator
from functools import reduce
from typing import Any

import msgspec

from underway.core import Refused
from underway.helm_values import merged
from underway.manifests import values_documents

Values = dict[str, Any]


def beyond(values: Values, stated: Values) -> Values:
    """The part of `values` of which `stated` says nothing."""
    rest = {}
    for key, value in values.items():
        if key not in stated:
            rest[key] = value
        elif (
            isinstance(value, dict) and isinstance(stated[key], dict) and (more := beyond(value, stated[key]))
        ):
            rest[key] = more
    return rest


def key_paths(values: Values) -> Iterator[str]:
    for key, value in values.items():
        if value and isinstance(value, dict):
            yield from (f"{key}.{path}" for path in key_paths(value))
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
