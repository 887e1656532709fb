"""This module rewrites identifiers that changed their form.

A route's key was `namespace_name`, and an endpoint's ID was `ip:port`.
"""

import re

from underway.ingress.templates.impl.inference import Inferred
from underway.ingress.templates.impl.language import GoMap
from underway.ingress.templates.impl.model import Endpoint, ServiceAliasConfig
from underway.ingress.templates.impl.older_model import printed
from underway.ingress.templates.impl.rewrites.draft import Draft
from underway.ingress.templates.impl.tree import Node, Term

_OLD_KEY = r"[a-z0-9-]+(_)[a-z0-9.-]+"
_BACKEND = re.compile(rf"\bbe_(?:edge_http|http|secure|tcp)_{_OLD_KEY}(?![\w.-])")
_BUILT_KEY = re.compile(r'\.Namespace\s*\}\}_\{\{[^}]*\.Name\b|%[sv]_%[sv]"\s+\S*\.Namespace\s+\S*\.Name\b')
_KEY_CHANGED = "a route's key is now namespace:name, and was namespace_name"


def rewrite_route_keys(inferred: Inferred, draft: Draft) -> None:
    define = inferred.define
    for found in draft.find(_BACKEND, define):
        draft.replace(*found.span(1), ":")
    for found in _BUILT_KEY.finditer(draft.source, define.start, define.end):
        draft.note(found.start(), _KEY_CHANGED)
    for command in define.commands():
        _rewrite_literal_keys(command, inferred, draft)
    for node in define.walk():
        term = printed(node)
        if (
            term
            and (route := _route_of_key(term, inferred))
            and draft.words_before(node.start)[:1] == ["cookie"]
        ):
            # The name of a cookie may not hold a colon, and sessions last only while it stays the same.
            draft.replace(term.start, term.end, f'printf "%s_%s" {route}.Namespace {route}.Name')


def _rewrite_literal_keys(command: tuple[Term, ...], inferred: Inferred, draft: Draft) -> None:
    function, *arguments = command
    if function.kind != "function" or not arguments:
        return
    has_key = any(_route_of_key(each, inferred) for each in arguments)
    looks_up = function.text == "index" and inferred.kind(arguments[0]) == GoMap[ServiceAliasConfig]
    for literal in arguments:
        if literal.kind != "string" or "_" not in literal.text or not (has_key or looks_up):
            continue
        if (looks_up or function.text in ("eq", "ne", "matchValues")) and re.fullmatch(
            _OLD_KEY, literal.text
        ):
            draft.replace(literal.start, literal.end, f'"{literal.text.replace("_", ":")}"')
        elif function.text in ("matchPattern", "firstMatch"):
            draft.note(literal.start, _KEY_CHANGED)


def _route_of_key(term: Term, inferred: Inferred) -> str | None:
    """Return the variable that holds the route, if the word is the key in a loop over routes."""
    loop = inferred.declarer(term)
    if not loop or not loop.pipeline or len(loop.pipeline.variables) != 2:
        return None
    key, route = loop.pipeline.variables
    over = loop.pipeline.only_term
    found = inferred.origins[term] is key and over and inferred.kind(over) == GoMap[ServiceAliasConfig]
    return route.text if found else None


def rewrite_endpoint_ids(inferred: Inferred, draft: Draft) -> None:
    actions = {printed(node): node for node in inferred.define.walk()}
    for term in inferred.define.terms():
        is_id = term.fields[-1:] == ("ID",) and inferred.kinds[term][-2] is Endpoint
        if is_id and (term not in actions or not _settle_id(term, actions[term], draft)):
            draft.note(term.start, "an endpoint's ID is no longer ip:port; its IP and Port give the address")


def _settle_id(term: Term, action: Node, draft: Draft) -> bool:
    words = draft.words_before(action.start)
    if draft.source[action.start - 1] not in " \t":
        words = words[:-1]
    if len(words) == 2 and words[0] == "server":
        endpoint = draft.source[term.start : term.field_start(len(term.fields) - 1)]
        draft.replace(term.start, term.end, f'printf "%s:%s" {endpoint}.IP {endpoint}.Port')
        return True
    # As a name or a cookie, one ID is as good as another.
    return words[-1:] in (["server"], ["cookie"])
