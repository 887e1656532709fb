"""YAML as a tree that keeps each value's line and spelling. Its limits hold before anything is built."""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from underway.core import Refused
from underway.core.yaml import Dialect, syntax_problem

MAX_BYTES = 256 * 1024
_MAX_DEPTH = 48
# Charts' values may hold passwords, so no line is quoted.
_DIALECT = Dialect("Helm", max_nodes=20_000, may_quote=False)


@dataclass(frozen=True, slots=True)
class Scalar:
    line: int
    text: str
    plain: bool
    """Neither quoted nor tagged as text, so that it may be a number, a boolean or null."""


@dataclass(frozen=True, slots=True)
class Items:
    line: int
    items: list["Node"]


@dataclass(frozen=True, slots=True)
class Fields:
    line: int
    pairs: dict[str, tuple[Scalar, "Node"]]
    """By the key's spelling."""


Node = Scalar | Items | Fields


def fault(line: int, problem: str) -> Refused:
    return Refused(f"line {line}: {problem}")


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.plain and node.text in ("", "~", "null", "Null", "NULL")


def parse_trees(text: str) -> list[Node]:
    """One for each document that is not empty."""
    if len(text) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES // 1024} KiB")
    try:
        return [each for each in _Builder(text).documents() if not is_null(each)]
    except yaml.MarkedYAMLError as error:
        raise Refused(syntax_problem(error, text, _DIALECT)) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise Refused(f"it is not YAML: {str(error).splitlines()[0]}") from None


def parse_tree(text: str) -> Node:
    if not (documents := parse_trees(text)):
        raise Refused("it is empty")
    if len(documents) > 1:
        raise fault(documents[1].line, "a second document begins; give each manifest a file of its own")
    return documents[0]


@dataclass(frozen=True)
class _Anchored:
    node: Node
    nodes: int
    characters: int
    height: int


class _Builder:
    def __init__(self, text: str) -> None:
        self._events: Iterator[yaml.Event] = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = self._characters = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._build(event, 1)[0]

    def _build(self, event: yaml.NodeEvent, depth: int) -> tuple[Node, int]:
        """With its height."""
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if not (known := self._anchors.get(event.anchor or "")):
                raise fault(line, "an alias has no complete anchor before it; quote text that starts with *")
            self._spend(line, known.nodes, known.characters, depth + known.height - 1)
            return known.node, known.height
        nodes, characters = self._nodes, self._characters
        self._spend(line, 1, len(getattr(event, "value", "")), depth)
        tag = (getattr(event, "tag", None) or "").removeprefix("tag:yaml.org,2002:")
        if tag not in ("", "str", "int", "float", "bool", "null", "map", "seq"):
            raise fault(line, "a tag is not supported; quote text that starts with !")
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node, height = Scalar(line, event.value, tag != "str" if tag else not event.style), 1
        else:
            children, height = self._children(depth + 1)
            node = (
                _fields(line, children)
                if isinstance(event, yaml.MappingStartEvent)
                else Items(line, children)
            )
        if event.anchor:
            size = self._nodes - nodes, self._characters - characters
            self._anchors[event.anchor] = _Anchored(node, *size, height)
        return node, height

    def _children(self, depth: int) -> tuple[list[Node], int]:
        children, tallest = [], 0
        while isinstance(event := next(self._events), yaml.NodeEvent):
            child, height = self._build(event, depth)
            children.append(child)
            tallest = max(tallest, height)
        return children, tallest + 1

    def _spend(self, line: int, nodes: int, characters: int, depth: int) -> None:
        self._nodes += nodes
        self._characters += characters
        if depth > _MAX_DEPTH:
            raise fault(line, f"it is nested more than {_MAX_DEPTH} deep")
        if self._nodes > _DIALECT.max_nodes:
            raise fault(line, f"over {_DIALECT.max_nodes:,} values, counting what aliases stand for")
        if self._characters > MAX_BYTES:
            raise fault(line, f"over {MAX_BYTES // 1024} KiB of text, counting what aliases stand for")


def _fields(line: int, children: list[Node]) -> Fields:
    own: dict[str, tuple[Scalar, Node]] = {}
    merged: dict[str, tuple[Scalar, Node]] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise fault(key.line, "a key must be text; quote a value that starts with {{")
        if key.plain and key.text == "<<":
            more = _merged(value)
            # Helm would let the merge win, and Elemental the key.
            if lost := more.keys() & (own.keys() | merged.keys()):
                raise fault(key.line, f"<< repeats the {min(lost)[:60]!r} before it; have one <<, and first")
            merged |= more
        elif key.text in own:
            raise fault(key.line, f"{key.text[:60]!r} is given twice, first in line {own[key.text][0].line}")
        else:
            own[key.text] = key, value
    return Fields(line, merged | own)


def _merged(node: Node) -> dict[str, tuple[Scalar, Node]]:
    pairs: dict[str, tuple[Scalar, Node]] = {}
    for each in node.items if isinstance(node, Items) else [node]:
        if not isinstance(each, Fields):
            raise fault(each.line, "<< takes a mapping, or a list of them")
        pairs |= {key: pair for key, pair in each.pairs.items() if key not in pairs}
    return pairs
