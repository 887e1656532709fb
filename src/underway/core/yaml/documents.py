"""Reads YAML as Helm and kubectl would, and refuses what they would misread in silence."""

import re
from dataclasses import dataclass
from functools import partial
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

from underway.core import Refused

_TAG = "tag:yaml.org,2002:"
PLAIN = {
    "null": r"|~|null|Null|NULL",
    "bool": r"[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|true|True|TRUE|false|False|FALSE",
    "merge": r"<<",
    "int": r"[-+]?(0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|[0-9][0-9_]*)",
    "float": r"[-+]?((\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
}
"""What they take unquoted text for. Unlike in PyYAML, y is a boolean, 1e3 a number, and a time is text."""
_ADVICE = {
    "found character that cannot start any token": (
        "; indent with spaces, not tabs, and quote what starts with @, % or `"
    ),
    "mapping values are not allowed in this context": (
        "; check the indentation, and that each key up to here has a plain space after its colon,"
        " not a no-break space"
    ),
}
"""For what libyaml words obscurely."""


@dataclass(frozen=True)
class Dialect:
    tool: str
    """Who would read the file, for the messages."""
    max_nodes: int
    may_quote: bool
    """Whether a message may show a line. Not if the file can hold keys."""


class _Loader(Composer, CParser, SafeConstructor, BaseResolver):
    """libyaml's parser, of which theirs is a port. Python's composer, since deep nesting crashes C's."""

    bool_values = SafeConstructor.bool_values | {"y": True, "n": False}

    def __init__(self, text: str, dialect: Dialect) -> None:
        self._dialect = dialect
        self._nodes_left = dialect.max_nodes
        CParser.__init__(self, text)
        Composer.__init__(self)
        SafeConstructor.__init__(self)
        BaseResolver.__init__(self)

    def construct_document(self, node: yaml.Node) -> Any:
        self._nodes_left -= _inspect(node, self._nodes_left, self._dialect)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def construct_whole_number(self, node: yaml.ScalarNode) -> int:
        text = node.value.replace("_", "")
        if re.fullmatch(r"[-+]?0+[1-7][0-7]+", text):
            misreading = f"{self._dialect.tool} would read {node.value} as an octal number"
            raise _error(node, f"{misreading}; quote it, or drop the zero")
        return int(text, 10 if text.lstrip("-+").isdigit() else 0)

    def construct_fraction(self, node: yaml.ScalarNode) -> float:
        if node.value.lower().endswith(("inf", "nan")):
            raise _error(node, f"{self._dialect.tool} cannot read {node.value}; quote it")
        return self.construct_yaml_float(node)


_Loader.add_constructor(f"{_TAG}int", _Loader.construct_whole_number)  # type: ignore[type-var]
_Loader.add_constructor(f"{_TAG}float", _Loader.construct_fraction)  # type: ignore[type-var]
for _kind, _pattern in PLAIN.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"({_pattern})\Z"), None)


def parse_documents(text: str, dialect: Dialect) -> list[Any]:
    try:
        return list(yaml.load_all(text, partial(_Loader, dialect=dialect)))  # type: ignore[arg-type]
    except yaml.MarkedYAMLError as error:
        raise Refused(syntax_problem(error, text, dialect)) from None
    except RecursionError:
        raise Refused("it is nested too deeply") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML raises the last three for a value that does not fit its explicit tag.
        shown = dialect.may_quote or isinstance(error, yaml.YAMLError)
        problem = str(error).splitlines()[0] if shown else "a value does not fit its tag"
        raise Refused(f"it is not YAML: {problem}") from None


def syntax_problem(error: yaml.MarkedYAMLError, text: str, dialect: Dialect) -> str:
    if not (mark := error.problem_mark):
        return str(error.problem)
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    shown = f", in {line.strip(' ')[:60]!r}" if line and dialect.may_quote else ""
    advice = _ADVICE.get(str(error.problem), "")
    return f"line {mark.line + 1}, column {mark.column + 1}: {error.problem}{shown}{advice}"


def _inspect(document: yaml.Node, limit: int, dialect: Dialect) -> int:
    """Before anything is built from it, because a small file can stand for an endless one. Gives its size."""
    nodes = [document]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            nodes += (part for pair in node.value for part in pair)
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > limit:
            raise Refused(f"it has more than {dialect.max_nodes} values, counting what its aliases stand for")
    for node in dict.fromkeys(nodes):
        if isinstance(node, yaml.MappingNode):
            _check_keys(node, dialect.tool)
    return len(nodes)


def _check_keys(mapping: yaml.MappingNode, tool: str) -> None:
    seen: set[str] = set()
    for key, value in mapping.value:
        if key.tag == f"{_TAG}merge":
            if lost := seen & _merged_keys(value):
                raise _error(key, f"{tool} would let << replace the {min(lost)!r} before it; put << first")
        elif isinstance(key, yaml.ScalarNode):
            if key.value in seen:
                raise _error(key, f"{key.value!r} is given twice; keep one")
            seen.add(key.value)


def _merged_keys(node: yaml.Node) -> set[str]:
    if isinstance(node, yaml.SequenceNode):
        return {key for each in node.value for key in _merged_keys(each)}
    keys: set[str] = set()
    for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
        keys |= _merged_keys(value) if key.tag == f"{_TAG}merge" else {str(key.value)}
    return keys


def _error(node: yaml.Node, problem: str) -> yaml.MarkedYAMLError:
    return yaml.MarkedYAMLError(problem=problem, problem_mark=node.start_mark)
