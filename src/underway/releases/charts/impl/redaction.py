"""This module keeps Helm values, which may hold passwords, out of a log."""

import base64
import contextlib
import json
import re
from collections.abc import Iterable, Iterator
from decimal import Decimal
from typing import Any
from urllib.parse import quote_plus

from underway.core import Refused, without_words
from underway.core.kube import Secret
from underway.releases.charts.impl.values import Values, read_values

_LONGEST_WORD = 3
"""A value up to this length is hidden only as a word of its own, since its letters are in many others."""
_HIDDEN = "***"
_ARGUMENT = re.compile(r"(--(?:set[a-z-]*|password)[ =])('[^']*'|\S+)")
_LOGIN = re.compile(r"(?<=://)[^\s/]+(?=@)")
_NUMBER = re.compile(r"[-+]?\d{1,99}(\.\d+)?([eE][-+]?\d{1,2})?")
_HTML_SAFE = str.maketrans({"<": r"\u003c", ">": r"\u003e", "&": r"\u0026"})


def without_values(log: str, values: Iterable[Values]) -> str:
    """Hide the values in a log. Helm's errors quote values, and the Job's script traces its arguments."""
    log = _LOGIN.sub(_HIDDEN, log)
    leaves = {leaf for each in values for leaf in _leaves(each)}
    texts = {form for leaf in leaves for text in (leaf, *_as_float(leaf)) for form in _forms(text)}
    for text in sorted(texts, key=len, reverse=True):
        if len(text) > _LONGEST_WORD:
            log = log.replace(text, _HIDDEN)
    words = {text for text in texts if text.strip() and len(text) <= _LONGEST_WORD}
    return without_words(_ARGUMENT.sub(rf"\1{_HIDDEN}", log), words, _HIDDEN)


def values_in(secrets: Iterable[Secret]) -> Iterator[Values]:
    """Yield the values in the Secrets. Each key holds a file of values, or else a login."""
    for text in (content.decode(errors="replace") for each in secrets for content in each.data.values()):
        found: Values = {"text": text}
        with contextlib.suppress(Refused):
            found = read_values(text, "a Secret")
        yield found
        # A password may happen to be YAML too, such as a comment.
        if "\n" not in text.strip():
            yield {"text": text}


def _leaves(value: Any) -> Iterator[str]:
    if isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from _leaves(each)
    elif not isinstance(value, bool | None):
        yield str(value)


def _as_float(text: str) -> list[str]:
    """Return the ways in which Helm may print a number.

    Helm holds every number as a float, which Go prints with its fewest digits and often an exponent.
    """
    if not _NUMBER.fullmatch(text):
        return []
    number = abs(Decimal(repr(float(text)))).normalize()
    digits, exponent = f"{number:e}".split("e")
    return [f"{digits}e{int(exponent):+03}", f"{number:f}", f"{abs(float(text)):.0f}"]


def _forms(text: str) -> list[str]:
    quoted = json.dumps(text, ensure_ascii=False)[1:-1]
    return [
        text,
        quoted,
        quoted.translate(_HTML_SAFE),
        json.dumps(text)[1:-1],
        text.replace("'", "''"),
        quote_plus(text),
        base64.b64encode(text.encode()).decode(),
        *(line.strip() for line in text.splitlines()),
    ]
