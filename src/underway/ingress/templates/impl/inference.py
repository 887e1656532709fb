"""This module infers the type of each word in a define, and each variable's origin, without running it."""

import functools
from collections.abc import Sequence
from types import UnionType
from typing import Any, NamedTuple, get_args, get_origin, get_type_hints, is_typeddict

from underway.ingress.templates.impl.language import Functions, GoMap
from underway.ingress.templates.impl.tree import Node, Pipeline, Term

Kind = Any
"""A Kind is a type of the model, or Any where the type cannot be told."""

_BUILTINS: dict[str, Kind] = {
    "len": int,
    **dict.fromkeys(("print", "printf", "println", "html", "js", "urlquery"), str),
    **dict.fromkeys(("not", "eq", "ne", "lt", "le", "gt", "ge"), bool),
}


class UnknownField(NamedTuple):
    term: Term
    place: int
    owner: Kind

    @property
    def name(self) -> str:
        return self.term.fields[self.place]

    @property
    def position(self) -> int:
        return self.term.field_start(self.place)


class _Value(NamedTuple):
    kind: Kind
    origin: Term | Node


_Scope = dict[str, _Value]


@functools.cache
def fields_of(kind: Kind) -> dict[str, Kind]:
    return get_type_hints(kind) if is_typeddict(kind) else {}


def plain(kind: Kind) -> Kind:
    """Return the type without the type of its elements."""
    return get_origin(kind) or kind


class Inferred:
    def __init__(self, define: Node, data: Kind, functions: Functions) -> None:
        self.define = define
        self.data = data
        self.kinds: dict[Term, list[Kind]] = {}
        """Each list has the type of the word itself, and then the type after each of its fields."""
        self.origins: dict[Term, Term | Node] = {}
        """This maps a variable to its declaration, and a dot or `$` to the node that set it."""
        self.declarers: dict[Term, Node] = {}
        self.unknown_fields: list[UnknownField] = []
        self.ranges_over_data: list[Node] = []
        self._functions = functions
        pipelines = [node.pipeline for node in define.walk() if node.pipeline]
        self._reassigned = {each.text for pipe in pipelines if pipe.assigns for each in pipe.variables}
        top = _Value(data, define)
        self._body(define.body, {".": top, "$": top})

    def kind(self, term: Term) -> Kind:
        return self.kinds[term][-1]

    def declarer(self, term: Term) -> Node | None:
        """Return the node that gave a variable or a dot its value."""
        origin = self.origins.get(term)
        return self.declarers[origin] if isinstance(origin, Term) else origin

    def resolved(self, term: Term) -> Term:
        """Return what a variable was set to, if that is one word. Otherwise return the term itself."""
        while not term.fields and (node := self.declarer(term)) and node.kind != "range":
            if not node.pipeline or not (value := node.pipeline.only_term):
                break
            term = value
        return term

    def _body(self, nodes: Sequence[Node], outer: _Scope) -> None:
        scope = dict(outer)
        for node in nodes:
            if not node.pipeline:
                continue
            kind = self._pipeline(node.pipeline, scope)
            inner = scope if node.kind == "action" else dict(scope)
            if node.kind == "range":
                self._range(node, node.pipeline, kind, inner)
                continue
            self._declare(node, node.pipeline, [kind], inner)
            self._body(node.body, inner | {".": _Value(kind, node)} if node.kind == "with" else inner)
            self._body(node.otherwise, inner)

    def _range(self, node: Node, pipeline: Pipeline, kind: Kind, scope: _Scope) -> None:
        if kind is self.data:
            # In the very first model, the data itself was what became .State.
            self.ranges_over_data.append(node)
            kind = fields_of(kind)["State"]
        self._declare(node, pipeline, [Any, Any], scope)
        self._body(node.otherwise, scope)
        key = {GoMap: str, list: int}.get(plain(kind), Any)
        self._declare(node, pipeline, [key, _element(kind)], scope)
        self._body(node.body, scope | {".": _Value(_element(kind), node)})

    def _declare(self, node: Node, pipeline: Pipeline, kinds: list[Kind], scope: _Scope) -> None:
        if pipeline.assigns:
            return
        for variable, kind in zip(reversed(pipeline.variables), reversed(kinds), strict=False):
            self.declarers[variable] = node
            scope[variable.text] = _Value(Any if variable.text in self._reassigned else kind, variable)

    def _pipeline(self, pipeline: Pipeline, scope: _Scope) -> Kind:
        kind: Kind = Any
        for command in pipeline.commands:
            kind, *arguments = (self._term(term, scope) for term in command)
            if command[0].kind == "function" and command[0].text == "index" and len(arguments) > 1:
                kind = functools.reduce(lambda found, _: _element(found), arguments[1:], arguments[0])
        return kind

    def _term(self, term: Term, scope: _Scope) -> Kind:
        kind: Kind = str if term.kind == "string" else Any
        if term.kind in ("dot", "variable") and (value := scope.get(term.text or ".")):
            kind, self.origins[term] = value
        elif term.group:
            kind = self._pipeline(term.group, scope)
        elif term.kind == "function":
            function = self._functions.get(term.text)
            kind = get_type_hints(function).get("return", Any) if function else _BUILTINS.get(term.text, Any)
        kinds = self.kinds[term] = [kind]
        for place in range(len(term.fields)):
            kinds.append(self._field(term, place, kinds[-1]))
        return kinds[-1]

    def _field(self, term: Term, place: int, owner: Kind) -> Kind:
        if plain(owner) is GoMap:
            return _element(owner)
        if kind := fields_of(owner).get(term.fields[place]):
            return get_args(kind)[0] if isinstance(kind, UnionType) else kind
        if is_typeddict(owner) or plain(owner) in (str, int, bool, list):
            self.unknown_fields.append(UnknownField(term, place, owner))
        return Any


def _element(kind: Kind) -> Kind:
    return get_args(kind)[0] if plain(kind) in (GoMap, list) else Any
