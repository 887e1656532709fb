"""Helm values: how they are read and compared, and kept out of a log."""

import base64
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from functools import reduce
from typing import Any

import msgspec

from underway.core import Refused
from underway.helm_values import merged
from underway.manifests import values_documents

Values = dict[str, Any]

_SHORTEST_HIDDEN = 4
_HIDDEN = "***"
_ARGUMENT = re.compile(r"(--(?:set[a-z-]*|password)[ =])('[^']*'|\S+)")
_LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@)")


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


def without_values(log: str, values: Iterable[Values]) -> str:
    """Helm's errors quote values, and the Job's script traces its arguments."""
    log = _LOGIN.sub(_HIDDEN, log)
    texts = {form for each in values for leaf in _leaves(each) for form in _forms(leaf)}
    for text in sorted(texts, key=len, reverse=True):
        if len(text) >= _SHORTEST_HIDDEN:
            log = log.replace(text, _HIDDEN)
    return _ARGUMENT.sub(rf"\1{_HIDDEN}", log)


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif not isinstance(value, bool | None):
        yield str(value)


def _forms(text: str) -> list[str]:
    if len(text) < _SHORTEST_HIDDEN:
        return []
    lines = [line.strip() for line in text.splitlines()]
    return [text, json.dumps(text)[1:-1], base64.b64encode(text.encode()).decode(), *lines]
