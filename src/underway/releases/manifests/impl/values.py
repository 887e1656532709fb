"""What a chart's values mean to Helm."""

import contextlib
import math
import re
from collections.abc import Iterator
from typing import Any

from underway.core.yaml import PLAIN
from underway.releases.manifests.impl.tree import Fields, Items, Node, Scalar, fault, is_null, parse_trees

_TRUE = ("y", "yes", "on", "true")
_WHOLE = range(-(2**63), 2**64)


def values_documents(text: str) -> Iterator[dict[str, Any]]:
    """Those of a values file, weakest first."""
    for document in parse_trees(text):
        if not isinstance(document, Fields):
            raise fault(document.line, "it is not a map")
        yield helm_values(document)


def helm_values(fields: Fields) -> dict[str, Any]:
    values = {}
    for key, value in fields.pairs.values():
        if (name := _key(key)) in values:
            raise fault(key.line, f"to Helm, {key.text[:60]!r} is a second key {name[:60]!r}; quote it")
        values[name] = _value(value)
    return values


def _value(node: Node) -> Any:
    if isinstance(node, Fields):
        return helm_values(node)
    return [_value(each) for each in node.items] if isinstance(node, Items) else _scalar(node)


def _key(key: Scalar) -> str:
    match _scalar(key):
        case None:
            raise fault(key.line, "Helm cannot read a key that is null; quote it")
        case bool(truth):
            return str(truth).lower()
        case float(number):
            return f"{number:g}"
        case other:
            return str(other)


def _scalar(scalar: Scalar) -> str | bool | int | float | None:
    text = scalar.text
    if is_null(scalar):
        return None
    if not scalar.plain:
        return text
    if re.fullmatch(PLAIN["bool"], text):
        return text.lower() in _TRUE
    digits = text.replace("_", "") if re.match(r"[-+0-9]", text) else text
    if re.fullmatch(PLAIN["int"], digits):
        with contextlib.suppress(ValueError):
            if (whole := int(digits, 8 if re.fullmatch(r"[-+]?0[0-9]+", digits) else 0)) in _WHOLE:
                return whole
    if re.fullmatch(PLAIN["float"], digits):
        if text.lower().endswith(("inf", "nan")):
            raise fault(scalar.line, f"Helm cannot read {text}; quote it")
        if math.isfinite(number := float(digits)):
            return number
    return text
