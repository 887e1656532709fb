"""This module defines the tree of a parsed template. Every position counts characters of the source."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal


class Fault(Exception):
    """A Fault is an error in a template, with its position if it has one."""

    def __init__(self, message: str, position: int | None = None) -> None:
        super().__init__(message)
        self.position = position

    def located(self, name: str, source: str) -> str:
        if self.position is None:
            return f"{name}: {self}"
        column = self.position - source.rfind("\n", 0, self.position)
        return f"{name}:{line_of(source, self.position)}:{column}: {self}"


@dataclass(frozen=True, eq=False)
class Term:
    """A Term is one word of an action, with the fields that follow it. `.Host` is a dot with one field."""

    kind: Literal["dot", "variable", "function", "string", "constant", "group"]
    start: int
    end: int
    text: str = ""
    """This is the name of a variable or function, or the value of a string."""
    fields: tuple[str, ...] = ()
    group: "Pipeline | None" = None

    def field_start(self, index: int) -> int:
        return self.end - sum(len(field) + 1 for field in self.fields[index:])


@dataclass(frozen=True, eq=False)
class Pipeline:
    variables: tuple[Term, ...]
    assigns: bool
    """This is true for `=`, and false for `:=`."""
    commands: tuple[tuple[Term, ...], ...]

    @property
    def start(self) -> int:
        return (self.variables or self.commands[0])[0].start

    @property
    def end(self) -> int:
        return self.commands[-1][-1].end

    @property
    def only_term(self) -> Term | None:
        command = self.only_command
        return command[0] if len(command) == 1 else None

    @property
    def only_command(self) -> tuple[Term, ...]:
        """Return the only command, without parentheses around it, or an empty tuple if there are several."""
        if len(self.commands) > 1:
            return ()
        first, *rest = self.commands[0]
        return first.group.only_command if first.group and not first.fields and not rest else self.commands[0]

    def all_commands(self) -> Iterator[tuple[Term, ...]]:
        """Yield every command, including those in parentheses."""
        for command in self.commands:
            yield command
            for term in command:
                if term.group:
                    yield from term.group.all_commands()


@dataclass(frozen=True, eq=False)
class Node:
    """A Node is text or an action. A node that has a body reaches to the close of its `end`."""

    kind: Literal["text", "action", "if", "with", "range", "jump", "template", "define"]
    start: int
    end: int
    text: str = ""
    """This is the text itself, or the name of a template."""
    pipeline: Pipeline | None = None
    body: tuple["Node", ...] = ()
    otherwise: tuple["Node", ...] = ()

    def walk(self) -> Iterator["Node"]:
        yield self
        for child in self.body + self.otherwise:
            yield from child.walk()

    def bodies(self) -> Iterator[tuple["Node", ...]]:
        """Yield each run of sibling nodes."""
        for node in self.walk():
            yield from (node.body, node.otherwise)

    def commands(self) -> Iterator[tuple[Term, ...]]:
        for node in self.walk():
            if node.pipeline:
                yield from node.pipeline.all_commands()

    def terms(self) -> Iterator[Term]:
        for command in self.commands():
            yield from command


def line_of(source: str, position: int) -> int:
    return source.count("\n", 0, position) + 1
