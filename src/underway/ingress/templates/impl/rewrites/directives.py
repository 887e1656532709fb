"""This module rewrites the lines that the HAProxy of other routers takes, and ours refuses."""

import re

from underway.ingress.templates.impl.rewrites.draft import Draft
from underway.ingress.templates.impl.tree import Node

_LISTEN_WITH_ADDRESS = re.compile(r"^[ \t]*listen[ \t]+[\w.:-]+([ \t]+)(?:[0-9.]*|\*):", re.MULTILINE)
_NO_ALPN = re.compile(r"[ \t]+no-alpn(?![\w-])")
_REMOVED = re.compile(
    r"^[ \t]*((req|rsp)i?(?:add|allow|del|deny|pass|rep|tarpit))[ \t]",
    re.MULTILINE,
)


def update_directives(define: Node, draft: Draft) -> None:
    for found in draft.find(_LISTEN_WITH_ADDRESS, define):
        draft.replace(*found.span(1), f"{draft.newline}    bind ")
    for found in draft.find(_REMOVED, define):
        successor = "http-request" if found[2] == "req" else "http-response"
        draft.note(found.start(1), f"HAProxy has had no {found[1]} since 2.1; use {successor}")


def remove_no_alpn(define: Node, draft: Draft) -> None:
    """Remove `no-alpn`. HAProxy 2.6 does not know the word, and offers no ALPN unless it is told to."""
    for found in draft.find(_NO_ALPN, define):
        before = draft.words_before(found.start())
        if any(word.startswith("#") for word in before):
            continue
        if "alpn" in before:
            draft.note(found.start(), "HAProxy 2.6 has no no-alpn; remove it, and the alpn that it cancels")
        else:
            draft.replace(*found.span(), "")
