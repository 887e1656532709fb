"""This module rewrites or flags the expressions that no longer run, or that mean something else now."""

import re

from underway.ingress.templates.impl.checking import is_peers
from underway.ingress.templates.impl.inference import Inferred
from underway.ingress.templates.impl.older_model import COMPARISONS, infix_comparisons
from underway.ingress.templates.impl.rewrites.draft import Draft
from underway.ingress.templates.impl.tree import Term

_AS_WEIGHT = re.compile(r"weight[ \t=]+\{\{[\s-]*\Z")
_WEIGHTS_CHANGED = (
    "ServiceUnitNames now holds the weight of each endpoint, and only services that have one; "
    "the route's ServiceUnits holds the weights as they were given"
)


def put_comparisons_first(inferred: Inferred, draft: Draft) -> None:
    for left, comparison, right in infix_comparisons(inferred.define):
        draft.insert(left.start, f"{comparison.text} ")
        draft.replace(left.end, comparison.end, "")
        if comparison.text not in ("gt", "ne") or not _is_zero(right, draft):
            draft.note(
                left.start, "this now compares; Go once took the left side alone, and ignored the rest"
            )


def empty_the_peers(inferred: Inferred, draft: Draft) -> None:
    for unknown in filter(is_peers, inferred.unknown_fields):
        draft.replace(unknown.term.start, unknown.term.end, '(index $.ServiceUnits "").EndpointTable')
        draft.note(unknown.position, "PeerEndpoints is gone, so this list is empty; remove what needs peers")


def note_changed_weights(inferred: Inferred, draft: Draft) -> None:
    """Flag the uses of weights whose meaning has changed.

    A weight that goes to a server, or is compared with 0, is right as it is.
    """
    define = inferred.define
    ranges = [node.pipeline for node in define.walk() if node.kind == "range" and node.pipeline]
    looped = {each.only_term: each.variables[-1:] for each in ranges}
    weights: set[object] = set()
    for term in define.terms():
        if "ServiceUnitNames" in term.fields:
            weights.update(looped.get(term, ()))
            if term not in looped:
                draft.note(term.start, _WEIGHTS_CHANGED)
    tested = {node.pipeline.only_term for node in define.walk() if node.kind == "if" and node.pipeline}
    for command in define.commands():
        with_zero = command[0].text in COMPARISONS and any(_is_zero(each, draft) for each in command)
        for term in command:
            if inferred.origins.get(term) not in weights or with_zero or term in tested:
                continue
            if not _AS_WEIGHT.search(draft.source, draft.source.rfind("\n", 0, term.start) + 1, term.start):
                draft.note(term.start, _WEIGHTS_CHANGED)


def _is_zero(term: Term, draft: Draft) -> bool:
    return draft.source[term.start : term.end] == "0"
