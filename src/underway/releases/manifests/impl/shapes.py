"""This module says where a tree differs from the shape that it should have."""

import difflib
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field

from underway.core.yaml import Fields, Items, Node, Scalar, is_null

_SHOWN = 60


@dataclass(frozen=True)
class Text:
    objection: Callable[[str], str | None] = lambda _: None


@dataclass(frozen=True)
class ListOf:
    item: "Shape"
    unique: str | None = None
    """This key tells the list's items apart."""
    longest: int = 200


@dataclass(frozen=True)
class Record:
    required: Mapping[str, "Shape"] = field(default_factory=dict)
    optional: Mapping[str, "Shape"] = field(default_factory=dict)
    misplaced: Mapping[str, str] = field(default_factory=dict)
    """This maps each key that belongs elsewhere to what is said of it."""
    or_text: bool = False


@dataclass(frozen=True)
class AnyMapping:
    pass


Shape = Text | ListOf | Record | AnyMapping


def find(node: Node | None, *path: str) -> Node | None:
    """Return the node at a path. A key without a value counts as absent."""
    for key in path:
        node = node.pairs[key][1] if isinstance(node, Fields) and key in node.pairs else None
    return None if node is None or is_null(node) else node


def text_at(node: Node | None, *path: str) -> str:
    return found.text if isinstance(found := find(node, *path), Scalar) else ""


def items_at(node: Node | None, *path: str) -> list[Node]:
    return found.items if isinstance(found := find(node, *path), Items) else []


def shown(text: str) -> str:
    return repr(text if len(text) <= _SHOWN else f"{text[:_SHOWN]}...")


def differences(node: Node, shape: Shape, name: str) -> Iterator[tuple[int, str]]:
    """Yield each difference between the node and the shape, with its line number."""
    match shape, node:
        case Text(), Scalar():
            if node.text and (objection := shape.objection(node.text)):
                yield node.line, f"{name}: {objection}"
        case ListOf(), Items():
            yield from _of_list(node, shape, name)
        case Record(), Fields():
            yield from _of_record(node, shape, name)
        case AnyMapping(), Fields():
            pass
        case Record(or_text=True), Scalar() if not is_null(node):
            pass
        case _:
            wanted = {Text: "text", ListOf: "a list"}.get(type(shape), "a mapping")
            yield node.line, f"{name} must be {wanted}"


def _of_list(node: Items, shape: ListOf, name: str) -> Iterator[tuple[int, str]]:
    if len(node.items) > shape.longest:
        yield node.line, f"{name} has {len(node.items):,} items; the limit is {shape.longest}"
        return
    first: dict[str, int] = {}
    for index, item in enumerate(node.items):
        yield from differences(item, shape.item, f"{name}[{index}]")
        if shape.unique and (identity := text_at(item, shape.unique)):
            if identity in first:
                yield item.line, f"{name} has {shown(identity)} twice, first in line {first[identity]}"
            first.setdefault(identity, item.line)


def _of_record(node: Fields, shape: Record, name: str) -> Iterator[tuple[int, str]]:
    known, meant = {**shape.required, **shape.optional}, set()
    for text, (key, value) in node.pairs.items():
        if text in shape.misplaced:
            yield key.line, f"{text} {shape.misplaced[text]}"
        elif text not in known:
            close = difflib.get_close_matches(text[:_SHOWN].lower(), known.keys() - node.pairs.keys(), n=1)
            meant.update(close)
            hint = f"is it {close[0]}?" if close else f"it takes {', '.join(known)}"
            yield key.line, f"{name} has an unknown key {shown(text)}; {hint}"
        elif not is_null(value):
            yield from differences(value, known[text], text)
    for text in shape.required:
        found = find(node, text)
        if text not in meant and (found is None or (isinstance(found, Scalar) and not found.text)):
            yield node.line, f"{name} lacks {text}"
