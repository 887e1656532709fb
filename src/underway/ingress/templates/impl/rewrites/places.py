"""This module rewrites the paths of moved files: the defines' and those under the working directory."""

import re
from collections.abc import Sequence

from underway.ingress.templates.impl.inference import Inferred
from underway.ingress.templates.impl.older_model import is_working_dir, moved_folders
from underway.ingress.templates.impl.rewrites.draft import Draft
from underway.ingress.templates.impl.tree import Node, Term
from underway.ingress.templates.types import USUAL_WORKING_DIR

_QUOTE = re.compile(r'["`]')
_ROUTER = re.compile(r"[\s-]*\}\}/router\b")
_FIRST_WORKING_DIR = re.compile(r"/var/lib/containers(?=/router/)")
_NAMED_BY_HOST = re.compile(r"_pod\.pem")


def make_names_relative(define: Node, draft: Draft) -> None:
    for node in define.walk():
        quote = _QUOTE.search(draft.source, node.start)
        # A block is both a define and a call, at one place. The second change is dropped.
        if node.kind in ("define", "template") and node.text.startswith("/") and quote:
            usual = node.text.startswith(f"{USUAL_WORKING_DIR}/")
            draft.replace(quote.end(), quote.end() + 1 + usual * len(USUAL_WORKING_DIR), "")
            if not usual and node.kind == "define":
                draft.note(node.start, "this file is now written under .WorkingDir; change what refers to it")


def follow_the_working_dir(inferred: Inferred, defines: Sequence[Node], draft: Draft) -> None:
    """Adjust paths to the working directory, which has moved from /var/lib/haproxy/router to its parent."""
    define = inferred.define
    settled: set[Term | None] = set()
    for term, text in moved_folders(inferred, defines):
        draft.insert(text.start, "/router")
        settled.add(term)
    for node in define.walk():
        if node.pipeline and (node.pipeline.variables or node.kind in ("if", "with")):
            settled.add(node.pipeline.only_term)
    for first, *arguments in define.commands():
        if first.text.startswith("generateHAProxy"):
            settled.update(arguments)
    for term in define.terms():
        if (
            term not in settled
            and is_working_dir(term, inferred)
            and not _ROUTER.match(draft.source, term.end)
        ):
            draft.note(term.start, ".WorkingDir no longer ends in /router; check this path")
    for found in draft.find(_FIRST_WORKING_DIR, define):
        draft.replace(*found.span(), "{{ $.WorkingDir }}")
    for found in draft.find(_NAMED_BY_HOST, define):
        draft.note(found.start(), "a destination CA is now named by the route's key: router/cacerts/KEY.pem")
