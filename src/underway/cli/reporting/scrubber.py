"""This module removes known secrets, and whatever looks like a secret, from text and from resources."""

import base64
import contextlib
import json
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any
from urllib.parse import quote

from underway.core import without_words
from underway.core.kube import Secret

REMOVED = "[removed]"

_SHORTEST = 6
# These entries of Secrets appear in every status and log, and give access to nothing.
_PUBLIC = {
    "type",
    "provider",
    "host",
    "port",
    "username",
    "database",
    "sslmode",
    "record",
    "namespace",
    "ca.crt",
}
_WORD = r"(?:passw(?:or)?d|passphrase|(?<![a-z])(?<!by_)pass|requirepass|pwd|secret|token|credentials?|auth"
_WORD += (
    r"|authorization|masterauth|(?:api|access|private|secret|license|signing|encryption)[-_.]?key|[-_]key)"
)
_SECRET_NAME = re.compile(rf"{_WORD}(?:[-_.]?hash)?$", re.IGNORECASE)
# These fields hold only a Secret's name.
_REFERENCES = {"pullSecret", "tlsSecret"}
_VALUE = r"""(?:\\"[^"\n]*\\"|"[^"\n]*"|'[^'\n]*'|[^\s"',;&]+)"""
_PATTERNS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(-----BEGIN [A-Z ]*PRIVATE KEY-----)(?s:.*?)(?=-----END [A-Z ]*PRIVATE KEY|\Z)",
        r"(://)(?:[^\s/@]+|[^\s/:@]*:(?!\d+/)\S{1,500})(?=@)",
        r"(://[^\s?\"']{1,2000}\?)[^\s\"']+",
        r"(Authorization: (?:[a-z]+ )?)[^\s\"']+",
        r"\b((?:Bearer|Basic) )[\w.~+/=-]{12,}",
        r"()\beyJ[\w-]{8,1000}\.[\w-]{8,}\.[\w-]*",
        r"(SCRAM-SHA-256\$)[\w+/=:$]+",
        rf"""({_WORD}(?:=|\\?["']\s?:\s?)){_VALUE}""",
        rf"((?:passw(?:or)?d|token|api[-_]?key): |--(?:[a-z]+-)*{_WORD} |requirepass |masterauth ){_VALUE}",
        r"(PASSWORD )'[^'\n]*'",
    )
]
_COMMANDS = "command", "args"
_BULKY = "managedFields", "kubectl.kubernetes.io/last-applied-configuration"


def values_of(secret: Secret) -> Iterator[str]:
    """Yield a Secret's values, and also each line of a key and each password in a pull Secret.

    Those parts can turn up by themselves.
    """
    if secret.type.startswith("helm.sh/"):
        return
    for key, content in secret.data.items():
        if key in _PUBLIC:
            continue
        text = content.decode(errors="replace")
        yield base64.b64encode(content).decode()
        yield from (line.strip() for line in text.splitlines() if not line.startswith("-----"))
        with contextlib.suppress(ValueError, RecursionError):
            yield from _named_as_secret(json.loads(text))


def _named_as_secret(data: Any) -> Iterator[str]:
    for key, value in data.items() if isinstance(data, dict) else ():
        if isinstance(value, str) and _SECRET_NAME.search(key):
            yield value
        yield from _named_as_secret(value)


def _without_value(variable: Any) -> Any:
    return variable | {"value": REMOVED} if isinstance(variable, dict) and variable.get("value") else variable


class Scrubber:
    def __init__(self, known: Iterable[str]) -> None:
        # Secrets are indexed by their first characters, so that the time does not grow with their number.
        self._known: dict[str, set[str]] = defaultdict(set)
        self._short: set[str] = set()
        # A line of only brackets, as in a pull Secret, is no secret.
        for value in (each for each in known if each.strip("{}[],")):
            encoded = base64.b64encode(value.encode()).decode()
            for form in value, quote(value, safe=""), json.dumps(value)[1:-1], encoded:
                (self._known[form[:_SHORTEST]] if len(form) >= _SHORTEST else self._short).add(form)

    def text(self, text: str) -> str:
        starts = self._known.keys() & (text[at : at + _SHORTEST] for at in range(len(text)))
        for value in sorted((each for start in starts for each in self._known[start]), key=len, reverse=True):
            text = text.replace(value, REMOVED)
        for pattern in _PATTERNS:
            text = pattern.sub(rf"\1{REMOVED}", text)
        return without_words(text, self._short, REMOVED)

    def data(self, data: Any, name: str = "") -> Any:
        """Return `data` without secrets. `name` is its key, its variable, or the flag before it."""
        if isinstance(data, str):
            named = _SECRET_NAME.search(name) and name not in _REFERENCES
            return REMOVED if named and data else self.text(data)
        if isinstance(data, list | tuple) and name in _COMMANDS:
            # A secret in a command line need not look like one.
            kept = int(name == "command")
            return [*self.data(data[:kept]), *[REMOVED] * len(data[kept:])]
        if isinstance(data, list | tuple) and name == "env":
            return [self.data(_without_value(each)) for each in data]
        if isinstance(data, list | tuple):
            flags = ["", *(each if isinstance(each, str) and each.startswith("-") else "" for each in data)]
            return [self.data(each, flag) for each, flag in zip(data, flags, strict=False)]
        if isinstance(data, dict):
            return {
                key: self.data(value, str(data.get("name", "")) if key == "value" else key)
                for key, value in data.items()
                if key not in _BULKY
            }
        return data
