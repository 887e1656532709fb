"""This module parses a label selector, as kubectl's -l takes it."""

import re
from collections.abc import Mapping

from msgspec import Struct

from underway.ingress.routes.impl.names import is_qualified_name
from underway.ingress.routes.impl.rejection import quoted

_KEY = r"(?P<key>[-\w./]+)"
_FORMS = [
    re.compile(form, re.ASCII)
    for form in (
        rf"(?P<operator>!?)\s*{_KEY}",
        rf"{_KEY}\s*(?P<operator>==?|!=)\s*(?P<values>[-\w.]*)",
        rf"{_KEY}\s+(?P<operator>in|notin)\s*\((?P<values>\s*[-\w.]+\s*(?:,\s*[-\w.]+\s*)*)\)",
    )
]
_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^(]*\))")


class Requirement(Struct, frozen=True):
    key: str
    values: frozenset[str] | None
    """None stands for any value."""
    negated: bool

    def passes(self, labels: Mapping[str, str]) -> bool:
        found = self.key in labels and (self.values is None or labels[self.key] in self.values)
        return found != self.negated


def parse_selector(text: str) -> tuple[Requirement, ...]:
    """Parse the selector, or raise ValueError."""
    return tuple(_requirement(each.strip()) for each in _COMMA_OUTSIDE_BRACKETS.split(text)) if text else ()


def _requirement(text: str) -> Requirement:
    for form in _FORMS:
        if (found := form.fullmatch(text)) and is_qualified_name(found["key"]):
            listed = found.groupdict().get("values")
            values = None if listed is None else frozenset(each.strip() for each in listed.split(","))
            return Requirement(found["key"], values, found["operator"] in ("!", "!=", "notin"))
    raise ValueError(f"{quoted(text)} is not like key, !key, key=value, key!=value or key in (a,b)")
