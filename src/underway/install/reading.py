"""Reads a values file as Helm would, and refuses what Helm would misread in silence."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml
from yaml.composer import Composer
from yaml.constructor import SafeConstructor
from yaml.cyaml import CParser  # type: ignore[attr-defined]
from yaml.resolver import BaseResolver

from underway.core import Refused

MAX_BYTES = 1 << 20
_MAX_NODES = 200_000

_TAG = "tag:yaml.org,2002:"
_PLAIN = {
    "null": r"|~|null|Null|NULL",
    "bool": r"[yYnN]|yes|Yes|YES|no|No|NO|on|On|ON|off|Off|OFF|true|True|TRUE|false|False|FALSE",
    "merge": r"<<",
    "int": r"[-+]?(0[xX][0-9a-fA-F_]+|0[oO][0-7_]+|0[bB][01_]+|[0-9][0-9_]*)",
    "float": r"[-+]?((\.[0-9]+|[0-9][0-9_]*(\.[0-9_]*)?)([eE][-+]?[0-9]+)?|\.(inf|Inf|INF))|\.(nan|NaN|NAN)",
}
"""What Helm takes unquoted text for. Unlike in PyYAML, y is a boolean, 1e3 a number, and a time is text."""


class _Loader(Composer, CParser, SafeConstructor, BaseResolver):
    """libyaml's parser, of which Helm's is a port. Python's composer, since deep nesting crashes C's."""

    bool_values = SafeConstructor.bool_values | {"y": True, "n": False}

    def __init__(self, text: str) -> None:
        CParser.__init__(self, text)
        Composer.__init__(self)
        SafeConstructor.__init__(self)
        BaseResolver.__init__(self)

    def construct_document(self, node: yaml.Node) -> Any:
        _inspect(node)
        return super().construct_document(node)

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        return {str(key): value for key, value in super().construct_mapping(node, deep).items()}

    def construct_whole_number(self, node: yaml.ScalarNode) -> int:
        text = node.value.replace("_", "")
        if re.fullmatch(r"[-+]?0+[1-7][0-7]+", text):
            raise _error(node, f"Helm would read {node.value} as an octal number; quote it, or drop the zero")
        return int(text, 10 if text.lstrip("-+").isdigit() else 0)

    def construct_fraction(self, node: yaml.ScalarNode) -> float:
        if node.value.lower().endswith(("inf", "nan")):
            raise _error(node, f"Helm cannot read {node.value}; quote it")
        return self.construct_yaml_float(node)


_Loader.add_constructor(f"{_TAG}int", _Loader.construct_whole_number)  # type: ignore[type-var]
_Loader.add_constructor(f"{_TAG}float", _Loader.construct_fraction)  # type: ignore[type-var]
for _kind, _pattern in _PLAIN.items():
    _Loader.add_implicit_resolver(_TAG + _kind, re.compile(rf"({_pattern})\Z"), None)


def read_values(file: Path) -> object:
    text = _text(file)
    try:
        first, *later = list(yaml.load_all(text, _Loader)) or [None]  # type: ignore[arg-type]
    except yaml.MarkedYAMLError as error:
        raise Refused(_syntax_problem(error, text)) from None
    except RecursionError:
        raise Refused("it is nested too deeply") from None
    except (yaml.YAMLError, ValueError, LookupError, AttributeError) as error:
        # PyYAML raises the last three for a value that does not fit its explicit tag.
        raise Refused(f"it is not YAML: {str(error).splitlines()[0]}") from None
    if any(each is not None for each in later):
        raise Refused("it has several documents, and Helm 3 reads only the first; join them, without ---")
    return {} if first is None else first


def _text(file: Path) -> str:
    try:
        with file.open("rb") as stream:
            content = stream.read(MAX_BYTES + 1)
    except OSError as error:
        raise Refused(f"cannot read it: {error.strerror}") from None
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES >> 20} MiB, which is the limit for a values file")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]:
        raise Refused("it is saved as UTF-16, which Helm 4 does not read reliably; save it as UTF-8")
    try:
        return content.decode().removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refused(f"line {line} is not UTF-8, which Helm requires; save the file as UTF-8") from None


def _syntax_problem(error: yaml.MarkedYAMLError, text: str) -> str:
    if not (mark := error.problem_mark):
        return str(error.problem)
    line = "".join(text.splitlines()[mark.line : mark.line + 1])
    hint = f", in {line.strip(' ')[:60]!r}" if line else ""
    if re.match(r" *\t", line):
        hint = "; indent with spaces, not tabs"
    elif line[mark.column : mark.column + 1] == "@":
        hint += '; quote what starts with @, as in "@zone"'
    elif "\N{NO-BREAK SPACE}" in text:
        number = text.count("\n", 0, text.index("\N{NO-BREAK SPACE}")) + 1
        hint += f"; line {number} has a no-break space, which is no space to YAML"
    return f"line {mark.line + 1}, column {mark.column + 1}: {error.problem}{hint}"


def _inspect(document: yaml.Node) -> None:
    """Before anything is built from it, because a small file can stand for an endless one."""
    nodes = [document]
    for node in nodes:
        if isinstance(node, yaml.MappingNode):
            nodes += (part for pair in node.value for part in pair)
        elif isinstance(node, yaml.SequenceNode):
            nodes += node.value
        if len(nodes) > _MAX_NODES:
            raise Refused(f"it has more than {_MAX_NODES} values, counting what its aliases stand for")
    for node in dict.fromkeys(nodes):
        if isinstance(node, yaml.MappingNode):
            _check_keys(node)


def _check_keys(mapping: yaml.MappingNode) -> None:
    seen: set[str] = set()
    for key, value in mapping.value:
        if key.tag == f"{_TAG}merge":
            if lost := seen & _merged_keys(value):
                raise _error(key, f"Helm would let << replace the {min(lost)!r} before it; put << first")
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
