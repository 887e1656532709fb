"""This module parses and checks constraints, which say where a sub-domain's engines may be placed.

A constraint is `[field, OPERATOR]` or `[field, OPERATOR, value]`.
"""

import dataclasses
import re
from collections.abc import Iterator, Mapping, Sequence
from decimal import ROUND_HALF_EVEN, Context, Decimal
from typing import Annotated, Any

from msgspec import Meta

from underway.api.names import LABEL_VALUE
from underway.api.patterns import Pattern

MAX_CONSTRAINTS = 16
MAX_WORD_LENGTH = 317
"""The longest label key has this length."""

CLUSTER_FIELD = "@cluster"
HOSTNAME_LABEL = "kubernetes.io/hostname"
_FIELDS = {
    CLUSTER_FIELD: CLUSTER_FIELD,
    "@region": "topology.kubernetes.io/region",
    "@zone": "topology.kubernetes.io/zone",
    "@hostname": HOSTNAME_LABEL,
}

OPERATORS = ("UNIQUE", "CLUSTER", "GROUP_BY", "MAX_PER", "LIKE", "UNLIKE", "IS")
COUNT_OPERATORS = ("GROUP_BY", "MAX_PER")
VALUE_OPERATORS = ("MAX_PER", "LIKE", "UNLIKE", "IS")
"""These operators require a value."""
MAX_COUNT = 999

_DNS_LABEL = "[a-z0-9]([-a-z0-9]*[a-z0-9])?"
FIELD_FORM = rf"^({'|'.join(_FIELDS)}|({_DNS_LABEL}(\.{_DNS_LABEL})*/)?{LABEL_VALUE.pattern})$"
VALUE_FORMS = {
    "CLUSTER": (f"^({LABEL_VALUE.pattern})?$", "one label value (for several, use LIKE with a|b)"),
    "GROUP_BY": ("^[0-9]{1,3}$", f"a whole number from 0 to {MAX_COUNT}"),
    "MAX_PER": ("^[1-9][0-9]{0,2}$", f"a whole number from 1 to {MAX_COUNT}"),
    "IS": ("^[-A-Za-z0-9_/.]{1,63}$", "1 to 63 letters, digits and _ / . -"),
}
"""This maps an operator to the pattern of its value, and to that pattern in words."""

Constraints = Annotated[
    tuple[
        Annotated[
            tuple[Annotated[str, Meta(max_length=MAX_WORD_LENGTH)], ...], Meta(min_length=2, max_length=3)
        ],
        ...,
    ],
    Meta(
        description="Where engines may be placed: each a field, an operator and perhaps a value.",
        max_length=MAX_CONSTRAINTS,
    ),
]


@dataclasses.dataclass(frozen=True)
class Constraint:
    text: str
    """This is the constraint as it was written."""
    key: str
    """The key is a node label, or `CLUSTER_FIELD`."""
    operator: str
    value: str
    """The value is empty if the constraint has none."""
    pattern: Pattern | None = dataclasses.field(compare=False)


def parse_constraint(words: Sequence[str]) -> Constraint:
    """Parse a constraint that `constraint_problems` has passed."""
    field, operator, value = (*words, "")[:3]
    return Constraint(
        text=f"[{', '.join(words)}]",
        key=HOSTNAME_LABEL if field == "hostname" else _FIELDS.get(field, field),
        operator=operator,
        value=_rounded(value) if operator == "IS" else value,
        pattern=Pattern(value) if operator in ("LIKE", "UNLIKE") else None,
    )


def _rounded(value: str) -> str:
    if not re.fullmatch(r"[0-9]+(\.[0-9]+)?", value):
        return value
    number = Decimal(value).quantize(Decimal("0.001"), ROUND_HALF_EVEN, Context(prec=MAX_WORD_LENGTH))
    return f"{number:f}".rstrip("0").rstrip(".")


def constraint_problems(entry: Mapping[str, Any]) -> Iterator[str]:
    """Yield the faults in a sub-domain's constraints, each starting with its path.

    Every constraint must already be a list of two or three.
    """
    for index, words in enumerate(entry.get("constraints") or ()):
        yield from (f"constraints[{index}]{problem}" for problem in _problems(*words))


def _problems(field: object, operator: object, *values: object) -> Iterator[str]:
    if not isinstance(field, str):
        yield f"[0]: {_not_text(field)}"
    elif not re.fullmatch(FIELD_FORM, field):
        yield f"[0]: {field!r} is neither a node label's key nor one of: {', '.join(_FIELDS)}"
    if not isinstance(operator, str) or operator not in OPERATORS:
        yield f"[1]: {operator!r} is not one of: {', '.join(OPERATORS)}"
    elif not values:
        if operator in VALUE_OPERATORS:
            yield f": {operator} needs a value"
    elif operator == "UNIQUE":
        yield ": UNIQUE takes no value; to allow several, use MAX_PER"
    elif problem := _value_problem(operator, values[0]):
        yield f"[2]: {problem}"


def _value_problem(operator: str, value: object) -> str | None:
    if operator in COUNT_OPERATORS:
        # To Helm, 2.0 is 2.
        value = str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if not isinstance(value, str):
        return _not_text(value)
    if operator in VALUE_FORMS:
        form, meaning = VALUE_FORMS[operator]
        return None if re.fullmatch(form, value) else f"{operator} takes {meaning}, not {value!r}"
    if not value.isprintable():
        return f"{value!r} has a control character in it"
    try:
        Pattern(value)
    except ValueError as error:
        return f"{value!r} is no usable regular expression: {error}"
    return None


def _not_text(value: object) -> str:
    if isinstance(value, int | float):
        return f"YAML reads this as {value!r}, which may not be how the label spells it; quote it"
    return f"expected text, not {'nothing' if value is None else repr(value)[:60]}"
