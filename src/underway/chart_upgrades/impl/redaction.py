"""Keeps Helm values, which may hold passwords, out of a log."""

import base64
import json
import re
from collections.abc import Iterable, Iterator
from typing import Any

from underway.chart_upgrades.impl.values import Values

_SHORTEST_HIDDEN = 4
_HIDDEN = "***"
_ARGUMENT = re.compile(r"(--(?:set[a-z-]*|password)[ =])('[^']*'|\S+)")
_LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@)")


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
