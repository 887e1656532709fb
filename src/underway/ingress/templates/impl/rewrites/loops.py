"""This module turns loops over services and their routes into loops over routes and their services."""

import itertools
import re
from collections.abc import Iterator

from underway.ingress.templates.impl.inference import Inferred
from underway.ingress.templates.impl.older_model import OlderData, OlderServiceUnit
from underway.ingress.templates.impl.rewrites.directives import balance_by_weight, weigh_servers
from underway.ingress.templates.impl.rewrites.draft import Draft
from underway.ingress.templates.impl.tree import Node, Pipeline, Term

_ENDPOINT_HELPERS = ("endpointsForAlias", "processEndpointsForAlias")
_ELSE = re.compile(r"\{\{(?:-\s)?/\*.*?\*/|(?P<else>\{\{(?:-\s)?)\s*else\b", re.DOTALL)
_OPENS_A_LINE = re.compile(r"[ \t]*\r?\n")
_ENDS_A_LINE = re.compile(r"\n[ \t]*\Z")


def rewrite_loops(inferred: Inferred, draft: Draft) -> None:
    """Rewrite the loops of a define that is on the older model."""
    ranges = [node for node in inferred.define.walk() if node.kind == "range"]
    loops = [_RouteLoop(node, inferred, draft) for node in ranges if _routes_term(node, inferred)]
    settled: set[Term] = set()
    for loop in loops:
        loop.serve_every_service()
        if loop.can_stand_alone():
            settled |= loop.stand_alone()
    for node in inferred.ranges_over_data:
        if (term := _pipeline(node).only_term) and term not in settled:
            draft.replace(term.start, term.end, "$.ServiceUnits")
    for term in inferred.define.terms():
        if term not in settled:
            _rename_fields(term, inferred, draft)
    in_a_route_loop = {node for loop in loops for node in loop.node.walk()}
    for node in ranges:
        if node not in in_a_route_loop and _service_term(node, inferred):
            draft.note(
                node.start, "these are the servers of one service, so no route's weights apply to them"
            )


def _pipeline(node: Node) -> Pipeline:
    assert node.pipeline
    return node.pipeline


def _routes_term(loop: Node, inferred: Inferred) -> Term | None:
    """Return the `$service.ServiceAliasConfigs` that the loop is over, if it is over one."""
    term = _pipeline(loop).only_term
    found = (
        term and term.fields[-1:] == ("ServiceAliasConfigs",) and inferred.kinds[term][-2] is OlderServiceUnit
    )
    return term if found else None


def _service_term(loop: Node, inferred: Inferred) -> Term | None:
    """Return the word that names the service whose endpoints the loop is over."""
    match _pipeline(loop).only_command:
        case (Term(kind="function", text=name), _, service, *_) if name in _ENDPOINT_HELPERS:
            return service
        case (Term(fields=("EndpointTable",)) as table,) if inferred.kinds[table][0] is OlderServiceUnit:
            return table
    return None


def _rename_fields(term: Term, inferred: Inferred, draft: Draft) -> None:
    for place, field in enumerate(term.fields):
        start, owner = term.field_start(place), inferred.kinds[term][place]
        end = start + len(field) + 1
        if (owner, field) == (OlderData, "State"):
            draft.replace(start, end, ".ServiceUnits")
        elif (owner, field) == (OlderServiceUnit, "ServiceAliasConfigs"):
            # List each route once, under its first service: that was all that the older model knew.
            draft.insert(term.start, "(primaryRoutesForService ")
            draft.replace(start, end, ".)" if start == term.start else ")")


class _RouteLoop:
    """This class rewrites one loop over the routes of a service."""

    def __init__(self, node: Node, inferred: Inferred, draft: Draft) -> None:
        self.node = node
        self._inferred = inferred
        self._draft = draft
        routes = _routes_term(node, inferred)
        assert routes
        self._routes = routes
        self._outer = inferred.declarer(routes) if len(routes.fields) == 1 else None
        self._server_loops = [each for each in node.walk() if self._is_server_loop(each)]
        variables = _pipeline(node).variables
        self._route = variables[-1].text if variables else self._unused("$route")

    def serve_every_service(self) -> None:
        """Put a loop over the route's services around each loop over endpoints."""
        for loop in self._server_loops:
            self._wrap(loop)
        if self._server_loops:
            balance_by_weight(self.node, self._route, self._draft)
            if not _pipeline(self.node).variables:
                self._draft.insert(_pipeline(self.node).start, f"{self._route} := ")
        for term in self._other_uses_of_the_service():
            self._draft.note(term.start, "of a route with several services, this sees only the first")

    def can_stand_alone(self) -> bool:
        """Return whether the outer loop does nothing but lead to the routes."""
        outer, source = self._outer, self._draft.source
        if not outer or outer.kind != "range" or outer.otherwise or self.node.otherwise or not self.node.body:
            return False
        services = _pipeline(outer).only_term
        if not services or self._inferred.kinds[services][0] is not OlderData:
            return False
        others = [each for each in outer.body if each is not self.node]
        first, last = self.node.body[0], self.node.body[-1]
        return bool(
            all(each.kind == "text" and each.text.isspace() for each in others)
            and not any(self._other_uses_of_the_service())
            and not any(each.kind == "jump" for each in self.node.walk())
            # Otherwise the blanks of the outer loop may be what keeps two lines apart.
            and (first.kind, last.kind) == ("text", "text")
            and _OPENS_A_LINE.match(first.text)
            and _ENDS_A_LINE.search(last.text)
            and not any(re.search(r"\{\{-|-\}\}", source[start:end]) for start, end in self._tags(outer))
        )

    def stand_alone(self) -> set[Term]:
        """Drop the outer loop, and return the words that this has dealt with."""
        assert self._outer
        for start, end in self._tags(self._outer):
            self._draft.remove_action(start, end)
        self._draft.replace(self._routes.start, self._routes.end, "$.State")
        return {self._routes, *_pipeline(self._outer).only_command}

    def _tags(self, loop: Node) -> list[tuple[int, int]]:
        """Return the spans of the loop's `range` and `end` actions."""
        source = self._draft.source
        opened = source.index("}}", _pipeline(loop).end) + 2
        return [(loop.start, opened), (source.rindex("{{", 0, loop.end), loop.end)]

    def _is_of_the_service(self, term: Term) -> bool:
        """Return whether the term is the service or its key."""
        return self._outer is not None and self._inferred.declarer(term) is self._outer

    def _is_server_loop(self, node: Node) -> bool:
        service = _service_term(node, self._inferred) if node.kind == "range" else None
        if not service or service.kind != "variable" or not self._is_of_the_service(service):
            return False
        # The new loop changes the dot, and only the route's can be given a name.
        return all(self._inferred.declarer(dot) is self.node for dot in self._dots(node))

    def _dots(self, loop: Node) -> Iterator[Term]:
        return (term for command in _pipeline(loop).all_commands() for term in command if term.kind == "dot")

    def _other_uses_of_the_service(self) -> Iterator[Term]:
        covered = {self._routes}
        for loop in self._server_loops:
            covered |= set(loop.terms()) - {term for node in loop.otherwise for term in node.terms()}
        return (term for term in self.node.terms() if term not in covered and self._is_of_the_service(term))

    def _wrap(self, loop: Node) -> None:
        draft, service = self._draft, _service_term(loop, self._inferred)
        assert service
        used = {term.text for term in loop.terms() if self._is_of_the_service(term)} - {service.text}
        key, weight = next(iter(used), self._unused("$serviceKey")), self._unused("$weight")
        weigh_servers(loop, weight, draft)
        opening = "{{-" if draft.source.startswith("{{-", loop.start) else "{{"
        draft.insert(
            loop.start,
            f"{opening} range {key}, {weight} := {self._route}.ServiceUnitNames }}}}"
            f"{{{{ {service.text} := index $.ServiceUnits {key} }}}}",
        )
        if loop.otherwise:
            # A service without endpoints is not in ServiceUnitNames, so `else` goes to the new loop.
            after_body = loop.body[-1].end if loop.body else _pipeline(loop).end
            found = next(each for each in _ELSE.finditer(draft.source, after_body) if each["else"])
            draft.insert(found.start(), f"{found['else'].rstrip()} end }}}}")
        else:
            draft.insert(loop.end, "{{ end -}}" if draft.source.endswith("-}}", 0, loop.end) else "{{ end }}")
        for dot in self._dots(loop):
            draft.replace(dot.start, dot.start + (not dot.fields), self._route)
        if service.fields:
            draft.note(service.start, "EndpointTable has every port; endpointsForAlias keeps to the route's")

    def _unused(self, name: str) -> str:
        taken = {variable.text for variable in self._inferred.declarers}
        numbered = (f"{name}{number}" for number in itertools.count(2))
        return next(each for each in itertools.chain([name], numbered) if each not in taken)
