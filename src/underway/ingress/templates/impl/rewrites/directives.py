"""This module rewrites HAProxy's directives: those that ours refuses, and those that must heed weights."""

import re
from collections.abc import Sequence

from underway.ingress.templates.impl.inference import Inferred
from underway.ingress.templates.impl.language import GoMap
from underway.ingress.templates.impl.model import ServiceAliasConfig
from underway.ingress.templates.impl.rewrites.draft import Draft
from underway.ingress.templates.impl.tree import Node

_LISTEN_WITH_ADDRESS = re.compile(r"^[ \t]*listen[ \t]+[\w.:-]+([ \t]+)(?:[0-9.]*|\*):", re.MULTILINE)
_SSL = re.compile(r"[ \t]ssl(?![\w-])")
_ALPN = re.compile(r"^[^#\n]*[ \t](no-)?alpn[ \t\r\n]", re.MULTILINE)
_REMOVED = re.compile(
    r"^[ \t]*((req|rsp)i?(?:add|allow|del|deny|pass|rep|tarpit))[ \t]",
    re.MULTILINE,
)

_SERVER = re.compile(r"^[ \t]*server[ \t]", re.MULTILINE)
_LINE_END = re.compile(r"[ \t]*(?:#|\r?\n)")
_FIXED_WEIGHT = re.compile(r"[ \t]weight[ \t]+([0-9]+)(?!\S)")
_BALANCE = re.compile(r"^[ \t]*balance[ \t]+", re.MULTILINE)
_LOOSE_ALGORITHM = re.compile(r"(?:leastconn|source|random|\{\{ *env [^{}]*(?<!-)\}\})(?=\s)")


def update_directives(define: Node, draft: Draft) -> None:
    for found in draft.find(_LISTEN_WITH_ADDRESS, define):
        draft.replace(*found.span(1), f"{draft.newline}    bind ")
    for found in draft.find(_REMOVED, define):
        successor = "http-request" if found[2] == "req" else "http-response"
        draft.note(found.start(1), f"HAProxy has had no {found[1]} since 2.1; use {successor}")


def add_no_alpn(define: Node, draft: Draft) -> None:
    """Keep HTTP/2 off a shared certificate. Since 2.8, HAProxy offers it unless it is told not to."""
    for found in draft.find(_SSL, define):
        if draft.words_before(found.start())[:1] == ["bind"]:
            start = draft.source.rfind("\n", 0, found.start()) + 1
            # Actions may join later lines to this one, so the rest of the section counts.
            section = re.split(r"\n(?=\w)", draft.source[start:], maxsplit=1)[0]
            if not _ALPN.search(f"{section}\n"):
                draft.insert(found.end(), " no-alpn")


def weigh_servers(loop: Node, variable: str, draft: Draft) -> None:
    """Give each `server` line of a loop over endpoints its weight."""
    bodies = [loop.body, *(body for node in loop.body for body in node.bodies())]
    lines = [
        (body[place:], node.start + found.end())
        for body in bodies
        for place, node in enumerate(body)
        if node.kind == "text"
        for found in _SERVER.finditer(node.text)
    ]
    for nodes, start in lines:
        if not _weigh(nodes, start, f"{{{{ {variable} }}}}", draft):
            draft.note(start, f"give this server the weight {variable}")
    if not lines:
        draft.note(
            loop.start, f"this now covers each service of the route; {variable} is an endpoint's weight"
        )


def _weigh(nodes: Sequence[Node], start: int, weight: str, draft: Draft) -> bool:
    end = _line_end(nodes, start, draft.source)
    # With less than a name and an address, the line goes on elsewhere, or is not HAProxy's.
    if end is None or len(re.sub(r"\{\{.*?\}\}", "_", draft.source[start:end]).split()) < 2:
        return False
    line = draft.source[start:end]
    if fixed := _FIXED_WEIGHT.search(line):
        draft.replace(start + fixed.start(1), start + fixed.end(1), weight)
    elif re.search(r"\sweight\s", line) or line.endswith(";"):
        return False
    else:
        keeps_the_blank = '{{ "" }}' if line.rstrip().endswith("-}}") else ""
        draft.insert(end, f"{keeps_the_blank} weight {weight}")
    return True


def _line_end(nodes: Sequence[Node], start: int, source: str) -> int | None:
    """Return where the line ends, or None if it ends within a branch."""
    for node in nodes:
        if node.kind == "text":
            if found := _LINE_END.search(source, max(start, node.start), node.end):
                return found.start()
        elif any(each.kind == "text" and "\n" in each.text for each in node.walk()):
            return None
    return nodes[-1].end


def balance_weighted_routes(inferred: Inferred, draft: Draft) -> None:
    """Make the `balance` lines heed weights, in a define that has weights already."""
    for loop in inferred.define.walk():
        over = loop.pipeline.only_term if loop.kind == "range" and loop.pipeline else None
        if not (loop.pipeline and over and inferred.kind(over) == GoMap[ServiceAliasConfig]):
            continue
        if loop.pipeline.variables:
            balance_by_weight(loop, loop.pipeline.variables[-1].text, draft)
        else:
            for found in _loose_algorithms(loop, draft):
                draft.note(found.start(), "this may defeat weights; use roundrobin if ActiveServiceUnits > 1")


def balance_by_weight(loop: Node, route: str, draft: Draft) -> None:
    """Use roundrobin for a route with several services, in place of algorithms that heed weights loosely."""
    for found in _loose_algorithms(loop, draft):
        choice = (
            f"{{{{ if gt {route}.ActiveServiceUnits 1 }}}}roundrobin{{{{ else }}}}{found[0]}{{{{ end }}}}"
        )
        draft.replace(*found.span(), choice)


def _loose_algorithms(loop: Node, draft: Draft) -> list[re.Match[str]]:
    starts = (each.end() for each in draft.find(_BALANCE, loop))
    return [found for start in starts if (found := _LOOSE_ALGORITHM.match(draft.source, start))]
