"""This module parses YAML into a tree that keeps each value's line and spelling.

The limits are enforced before anything is built.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import yaml

from underway.core import Refused

_ADVICE = {
    "found character that cannot start any token": (
        "; indent with spaces, not tabs, and quote what starts with @, % or `"
    ),
    "mapping values are not allowed in this context": (
        "; check the indentation, and that each key up to here has a plain space after its colon,"
        " not a no-break space"
    ),
}
"""This advice is added to the errors that libyaml words obscurely."""


@dataclass(frozen=True)
class Dialect:
    tool: str
    """The messages name this as the program that would read the file."""
    max_nodes: int
    max_characters: int
    max_depth: int = 100
    may_quote: bool = False
    """A message may show a line only if the file can hold no secret."""
    takes_octal: bool = False
    """Unless this is set, a number such as 0644 is refused, since few people mean 420 by it."""


class Fault(Refused):
    def __init__(self, line: int, problem: str, column: int | None = None) -> None:
        super().__init__(f"line {line}{f', column {column}' if column else ''}: {problem}")
        self.line = line


@dataclass(frozen=True, slots=True)
class Scalar:
    line: int
    text: str
    plain: bool
    """A plain scalar is neither quoted nor tagged as text, and so may be a number, a boolean or null."""
    tag: str = ""


@dataclass(frozen=True, slots=True)
class Items:
    line: int
    items: list["Node"]


@dataclass(frozen=True, slots=True)
class Fields:
    line: int
    pairs: dict[str, tuple[Scalar, "Node"]]
    """The pairs are indexed by the key's spelling."""


Node = Scalar | Items | Fields


def is_null(node: Node) -> bool:
    return isinstance(node, Scalar) and node.plain and node.text in ("", "~", "null", "Null", "NULL")


def parse_trees(text: str, dialect: Dialect) -> list[Node]:
    """Return a tree for each document, even an empty one."""
    try:
        return list(_Builder(text, dialect).documents())
    except yaml.MarkedYAMLError as error:
        if not (mark := error.problem_mark):
            raise Refused(str(error.problem)) from None
        problem = f"{error.problem}{_ADVICE.get(str(error.problem), '')}"
        raise Fault(mark.line + 1, problem, mark.column + 1) from None
    except (yaml.YAMLError, UnicodeError) as error:
        raise Refused(f"it is not YAML: {str(error).splitlines()[0]}") from None


@dataclass(frozen=True)
class _Anchored:
    node: Node
    nodes: int
    characters: int
    height: int


class _Builder:
    def __init__(self, text: str, dialect: Dialect) -> None:
        self._dialect = dialect
        self._events: Iterator[yaml.Event] = yaml.parse(text, yaml.CBaseLoader)
        self._anchors: dict[str, _Anchored] = {}
        self._nodes = self._characters = 0

    def documents(self) -> Iterator[Node]:
        for event in self._events:
            if isinstance(event, yaml.NodeEvent):
                yield self._build(event, 1)[0]

    def _build(self, event: yaml.NodeEvent, depth: int) -> tuple[Node, int]:
        """Return the node that `event` begins, and its height."""
        line = event.start_mark.line + 1 if event.start_mark else 1
        if isinstance(event, yaml.AliasEvent):
            if not (known := self._anchors.get(event.anchor or "")):
                raise Fault(line, "an alias has no complete anchor before it; quote text that starts with *")
            self._spend(line, known.nodes, known.characters, depth + known.height - 1)
            return known.node, known.height
        nodes, characters = self._nodes, self._characters
        self._spend(line, 1, len(getattr(event, "value", "")), depth)
        tag = (getattr(event, "tag", None) or "").removeprefix("tag:yaml.org,2002:")
        if tag not in ("", "str", "int", "float", "bool", "null", "map", "seq"):
            raise Fault(line, "a tag is not supported; quote text that starts with !")
        node: Node
        if isinstance(event, yaml.ScalarEvent):
            node, height = Scalar(line, event.value, tag != "str" if tag else not event.style, tag), 1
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
        limits, aliases = self._dialect, "counting what aliases stand for"
        if depth > limits.max_depth:
            raise Fault(line, f"it is nested too deeply, more than {limits.max_depth} deep")
        if self._nodes > limits.max_nodes:
            raise Fault(line, f"over {limits.max_nodes:,} values, {aliases}")
        if self._characters > limits.max_characters:
            raise Fault(line, f"over {limits.max_characters // 1024} KiB of text, {aliases}")


def _fields(line: int, children: list[Node]) -> Fields:
    own: dict[str, tuple[Scalar, Node]] = {}
    merged: dict[str, tuple[Scalar, Node]] = {}
    for key, value in zip(children[::2], children[1::2], strict=True):
        if not isinstance(key, Scalar):
            raise Fault(key.line, "a key must be text; quote a value that starts with {{")
        if key.plain and key.text == "<<":
            more = _merged(value)
            # Helm and kubectl would let the merge win, and most other programs the key.
            if lost := more.keys() & (own.keys() | merged.keys()):
                raise Fault(
                    key.line, f"<< repeats the {min(lost)[:60]!r} before it; put << first, and only once"
                )
            merged |= more
        elif key.text in own:
            raise Fault(key.line, f"{key.text[:60]!r} is given twice, first in line {own[key.text][0].line}")
        else:
            own[key.text] = key, value
    return Fields(line, merged | own)


def _merged(node: Node) -> dict[str, tuple[Scalar, Node]]:
    pairs: dict[str, tuple[Scalar, Node]] = {}
    for each in node.items if isinstance(node, Items) else [node]:
        if not isinstance(each, Fields):
            raise Fault(each.line, "<< takes a mapping, or a list of them")
        pairs |= {key: pair for key, pair in each.pairs.items() if key not in pairs}
    return pairs
