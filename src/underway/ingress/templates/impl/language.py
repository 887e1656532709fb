"""This module wraps Go's templates and regular expressions. No other file knows that gotpl provides them."""

import contextlib
import functools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from typing import Any, Generic, Literal, TypeVar

import gotpl
from gotpl._compat import goregexp
from gotpl.parse import nodes
from gotpl.parse.parser import parse_template

from underway.ingress.templates.impl.tree import Fault, Node, Pipeline, Term

Functions = Mapping[str, Callable[..., object]]
_Value = TypeVar("_Value")

_MAX_DEPTH = 100
# The text outside any define is a template too, and a define of the same name would replace it.
_ROOT = "\0"
_BRANCHES: dict[type, Literal["if", "with", "range"]] = {
    nodes.IfNode: "if",
    nodes.WithNode: "with",
    nodes.RangeNode: "range",
}
_NO_FIELD = re.compile(r"(?:missing key or attribute|attribute|method|property) '(\w+)'(?: is not allowed)?")


class GoMap(dict[str, _Value], Generic[_Value]):
    """An absent key gives the zero value, as in Go."""

    __slots__ = ("zero",)

    def __init__(self, zero: _Value, items: Iterable[tuple[str, _Value]] = ()) -> None:
        super().__init__(items)
        self.zero = zero

    def __missing__(self, key: str) -> _Value:
        return self.zero

    def __contains__(self, key: object) -> bool:
        """Claim every key, since gotpl asks before it looks and would not reach `__missing__`."""
        return True


class Halt(gotpl.TemplateExecutionError):
    """A Halt ends an execution from within. It comes out as a Fault at the action that was running."""


class Program:
    """A Program is a template that can reach its data and `functions`, and nothing of Python."""

    def __init__(self, source: str, functions: Functions) -> None:
        self._source = source
        # A process limits time and output, so gotpl's counters would only cost time.
        budget = gotpl.ExecutionBudget(max_template_depth=_MAX_DEPTH)
        policy = gotpl.SandboxPolicy.strict(
            allow_functions=functions, max_template_chars=len(source), default_budget=budget
        )
        with _as_faults(source):
            self._template = gotpl.Template(
                source, name=_ROOT, functions=functions, missing_key="error", sandbox=policy
            )

    def execute(self, define: str, data: object, output: Any) -> None:
        """Run one define. `output` needs only a `write` method."""
        with _as_faults(self._source):
            self._template.render_template_to(define, output, data)


def parse(source: str, functions: Collection[str]) -> list[Node]:
    """Return the template's defines, in their order."""
    with _as_faults(source):
        parsed = parse_template(source, name=_ROOT, functions=functions)
        converter = _Converter(source)
        return sorted((converter.node(each) for each in parsed.definitions), key=lambda node: node.start)


@functools.lru_cache(maxsize=4096)
def matches_whole(pattern: str, text: str) -> bool:
    """Match the whole text by RE2's rules, and so in linear time. A bad pattern matches nothing."""
    compiled = _compiled(pattern)
    return compiled is not None and compiled.matches(text)


@functools.lru_cache(maxsize=256)
def _compiled(pattern: str) -> goregexp.Pattern | None:
    try:
        return goregexp.compile(rf"\A(?:{pattern})\z")
    except goregexp.RegexpError:
        return None


@contextlib.contextmanager
def _as_faults(source: str) -> Iterator[None]:
    try:
        yield
    except gotpl.TemplateSyntaxError as error:
        raise Fault(str(error).split(": ", 1)[1], _characters(source, error.position)) from None
    except gotpl.TemplateExecutionError as error:
        if isinstance(error.__cause__, MemoryError):
            raise MemoryError from None
        unknown = _NO_FIELD.fullmatch(error.message)
        message = f"there is no field {unknown[1]} here" if unknown else error.message
        raise Fault(message, error.position and _characters(source, error.position)) from None
    except RecursionError:
        raise Fault("it is nested too deeply") from None


def _characters(source: str, offset: int) -> int:
    """Convert an offset in bytes, which gotpl counts, to one in characters."""
    return len(source.encode()[:offset].decode(errors="ignore"))


class _Converter:
    def __init__(self, source: str) -> None:
        self._at = [index for index, character in enumerate(source) for _ in character.encode()]
        self._at.append(len(source))

    def node(self, node: nodes.TemplateNode | nodes.DefinitionNode) -> Node:
        span = self._at[node.start], self._at[node.end]
        match node:
            case nodes.TextNode():
                return Node("text", *span, node.text)
            case nodes.ActionNode():
                return Node("action", *span, pipeline=self._pipeline(node.pipeline))
            case nodes.DefinitionNode():
                return Node("define", *span, node.name, body=self._nodes(node.body))
            case nodes.TemplateCallNode() | nodes.BlockNode():
                argument = self._pipeline(node.pipeline) if node.pipeline else None
                return Node("template", *span, node.name, argument)
            case nodes.BreakNode() | nodes.ContinueNode():
                return Node("jump", *span)
        pipeline, body, otherwise = (
            self._pipeline(node.pipeline),
            self._nodes(node.body),
            self._nodes(node.else_body),
        )
        return Node(_BRANCHES[type(node)], *span, "", pipeline, body, otherwise)

    def _nodes(self, body: nodes.ListNode | None) -> tuple[Node, ...]:
        return tuple(map(self.node, body.nodes)) if body else ()

    def _pipeline(self, pipe: nodes.PipeNode) -> Pipeline:
        commands = tuple(tuple(map(self._term, command.arguments)) for command in pipe.commands)
        return Pipeline(tuple(map(self._term, pipe.declarations)), pipe.is_assignment, commands)

    def _term(self, term: nodes.TermNode) -> Term:
        span = self._at[term.start], self._at[term.end]
        match term:
            case nodes.DotNode():
                return Term("dot", *span)
            case nodes.FieldNode():
                return Term("dot", *span, fields=term.fields)
            case nodes.VariableNode():
                return Term("variable", *span, term.name, term.fields)
            case nodes.IdentifierNode():
                return Term("function", *span, term.name)
            case nodes.StringNode():
                return Term("string", *span, term.value)
            case nodes.ParenthesizedNode():
                return Term("group", *span, fields=term.fields, group=self._pipeline(term.pipeline))
        return Term("constant", *span)
