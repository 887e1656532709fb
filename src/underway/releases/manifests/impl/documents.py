"""This module parses manifests and charts' values.

The limits are tight, since the masters read these documents in their own memory.
"""

from collections.abc import Iterator
from typing import Any

from underway.core import Refused
from underway.core.yaml import Dialect, Fault, Fields, Node, is_null, meaning, parse_trees

MAX_BYTES = 256 * 1024
HELM = Dialect("Helm", max_nodes=20_000, max_characters=MAX_BYTES, max_depth=48, takes_octal=True)


def manifest_tree(text: str) -> Node:
    if not (documents := _trees(text)):
        raise Refused("it is empty")
    if len(documents) > 1:
        raise Fault(documents[1].line, "a second document begins; give each manifest a file of its own")
    return documents[0]


def values_documents(text: str) -> Iterator[dict[str, Any]]:
    """Yield the documents of a values file, weakest first."""
    for document in _trees(text):
        if not isinstance(document, Fields):
            raise Fault(document.line, "it is not a map")
        yield meaning(document, HELM)


def _trees(text: str) -> list[Node]:
    if len(text) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES // 1024} KiB")
    return [each for each in parse_trees(text, HELM) if not is_null(each)]
