"""This module defines the older model, and finds the signs that a template is for an older router."""

import itertools
import re
from collections.abc import Iterator, Sequence
from typing import Any, TypedDict

from underway.ingress.templates.impl.inference import Inferred
from underway.ingress.templates.impl.language import Functions, GoMap
from underway.ingress.templates.impl.model import Endpoint, RouterSettings, ServiceAliasConfig, TemplateData
from underway.ingress.templates.impl.tree import Node, Term

COMPARISONS = ("eq", "ne", "lt", "le", "gt", "ge")
_MOVED_FOLDER = re.compile(r"/(?:ca)?certs(?![\w.-])")


class OlderServiceUnit(TypedDict):
    Name: str
    TemplateSafeName: str
    EndpointTable: list[Endpoint]
    ServiceAliasConfigs: GoMap[ServiceAliasConfig]


class OlderData(RouterSettings):
    State: GoMap[OlderServiceUnit]


def infer_each(defines: Sequence[Node], functions: Functions) -> list[Inferred]:
    """Infer each define on the model that fits it better. Where both fit, the other defines decide."""
    pairs = [[Inferred(each, data, functions) for data in (TemplateData, OlderData)] for each in defines]
    leanings = [_fields_only_on(older, present) - _fields_only_on(present, older) for present, older in pairs]
    overall = sum((each > 0) - (each < 0) for each in leanings)
    return [pair[(leaning or overall) > 0] for pair, leaning in zip(pairs, leanings, strict=True)]


def _fields_only_on(one: Inferred, other: Inferred) -> int:
    return sum(one.kinds[term][place + 1] is not Any for term, place, _ in other.unknown_fields)


def infix_comparisons(define: Node) -> Iterator[tuple[Term, ...]]:
    """Yield comparisons such as `(len .X) gt 0`, which Go once let pass."""
    for command in define.commands():
        match command:
            case (left, Term(kind="function", text=name), _) if (
                left.kind != "function" and name in COMPARISONS
            ):
                yield command


def printed(node: Node) -> Term | None:
    """Return the word that the action prints, if it prints a single word."""
    pipeline = node.pipeline
    return pipeline.only_term if node.kind == "action" and pipeline and not pipeline.variables else None


def is_working_dir(term: Term, inferred: Inferred) -> bool:
    return inferred.resolved(term).fields[-1:] == ("WorkingDir",)


def moved_folders(inferred: Inferred, defines: Sequence[Node]) -> Iterator[tuple[Term, Node]]:
    """Yield each `{{ .WorkingDir }}` with the text after it, if that names a folder now below router/."""
    own = {f"/{define.text.partition('/')[0]}" for define in defines}
    for body in inferred.define.bodies():
        for action, text in itertools.pairwise(body):
            term, folder = printed(action), _MOVED_FOLDER.match(text.text)
            moved = text.kind == "text" and folder and folder[0] not in own
            if moved and term and is_working_dir(term, inferred):
                yield term, text
