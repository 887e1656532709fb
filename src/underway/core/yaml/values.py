"""This module gives YAML values the meaning that Helm and kubectl give them.

Unlike in PyYAML, y is a boolean, 1e3 is a number, and a time is text.
"""

import contextlib
import math
import re
from typing import Any

from underway.core import Refused
from underway.core.yaml.tree import Dialect, Fault, Items, Node, Scalar, is_null, parse_trees

_BOOL = re.compile("[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|true|True|TRUE|false|False|FALSE")
_INT = re.compile(r"[-+]?(0[xX][0-9a-fA-F]+|0[oO][0-7]+|0[bB][01]+|[0-9]+)")
_FLOAT = re.compile(r"[-+]?((\.[0-9]+|[0-9]+(\.[0-9]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)")
_TRUE = ("y", "yes", "on", "true")
_TAGGED = {"str": (str,), "int": (int,), "float": (float, int), "bool": (bool,), "null": (type(None),)}
_WHOLE = range(-(2**63), 2**64)


def parse_documents(text: str, dialect: Dialect) -> list[Any]:
    try:
        return [meaning(each, dialect) for each in parse_trees(text, dialect)]
    except Fault as error:
        line = "".join(text.splitlines()[error.line - 1 : error.line]).strip(" ")
        raise Refused(f"{error}, in {line[:60]!r}" if line and dialect.may_quote else str(error)) from None


def meaning(node: Node, dialect: Dialect) -> Any:
    if isinstance(node, Items):
        return [meaning(each, dialect) for each in node.items]
    if isinstance(node, Scalar):
        value = _scalar(node, dialect)
        if node.tag and type(value) not in _TAGGED.get(node.tag, ()):
            raise Fault(node.line, "a value does not fit its tag")
        return value
    values = {}
    for key, child in node.pairs.values():
        if (name := _key(key, dialect)) in values:
            raise Fault(
                key.line, f"to {dialect.tool}, {key.text[:60]!r} is a second key {name[:60]!r}; quote it"
            )
        values[name] = meaning(child, dialect)
    return values


def _key(key: Scalar, dialect: Dialect) -> str:
    match _scalar(key, dialect):
        case None:
            raise Fault(key.line, f"{dialect.tool} cannot read a key that is null; quote it")
        case bool(truth):
            return str(truth).lower()
        case float(number):
            return f"{number:g}"
        case other:
            return str(other)


def _scalar(scalar: Scalar, dialect: Dialect) -> str | bool | int | float | None:
    text = scalar.text
    if is_null(scalar):
        return None
    if not scalar.plain:
        return text
    if _BOOL.fullmatch(text):
        return text.lower() in _TRUE
    digits = text.replace("_", "") if re.match(r"[-+0-9]", text) else text
    if not dialect.takes_octal and re.fullmatch(r"[-+]?0+[1-7][0-7]+", digits):
        misreading = f"{dialect.tool} would read {text} as an octal number"
        raise Fault(scalar.line, f"{misreading}; quote it, or drop the zero")
    if _INT.fullmatch(digits):
        base = 8 if re.fullmatch(r"[-+]?0[0-7]+", digits) else 10 if digits.lstrip("-+").isdigit() else 0
        with contextlib.suppress(ValueError):
            if (whole := int(digits, base)) in _WHOLE:
                return whole
    if _FLOAT.fullmatch(digits):
        if text.lower().endswith(("inf", "nan")):
            raise Fault(scalar.line, f"{dialect.tool} cannot read {text}; quote it")
        if math.isfinite(number := float(digits)):
            return number
    return text
