"""This module puts each difference between a file and its JSON schema in plain words, with its path."""

import difflib
import re
from collections.abc import Iterable, Iterator
from typing import Any

from jsonschema import Draft7Validator, ValidationError, validators

from underway.api import QUANTITY, Schema
from underway.install.values_schema import (
    MAX_EXACT,
    ONE_LINE,
    PRINTABLE,
    RESOURCE_NAME,
    SETTING_NAME,
    SETTINGS_ELSEWHERE,
)

_TYPES = {
    "object": "a map",
    "array": "a list",
    "string": "text",
    "integer": "a whole number",
    "number": "a number",
    "boolean": "true or false",
}
_KEYS = {
    RESOURCE_NAME: "it is not a resource, such as cpu or memory",
    SETTING_NAME: "a setting's name has capitals, digits and _, such as ROUTER_DOMAIN",
}


def schema_errors(document: Any, schema: Schema) -> list[ValidationError]:
    validator = validators.extend(Draft7Validator, {"pattern": _pattern})  # type: ignore[no-untyped-call]
    return list(validator(schema).iter_errors(document))


def _pattern(_: object, pattern: str, value: object, __: object) -> Iterator[ValidationError]:
    """Match a pattern as Helm does. Python's $ would let a final line break through."""
    if isinstance(value, str) and not re.search(pattern.replace("$", r"\Z"), value):
        yield ValidationError(f"does not match {pattern}")


def describe(error: ValidationError) -> Iterator[str]:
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
        case "not" if "pod" in error.absolute_path:
            return "Underway sets this itself"
        case "not":
            return (
                f"{shown} would collide with Underway's own names: no underway- first, no -e1 or -read last"
            )
        case _:
            return error.message


def _path(parts: Iterable[str | int]) -> str:
    steps = (f"[{p}]" if isinstance(p, int) else f".{p}" if p.isprintable() else f".{p!r}" for p in parts)
    return "".join(steps).lstrip(".") or "the file"
