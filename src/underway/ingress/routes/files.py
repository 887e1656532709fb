"""This module reads the documents in a file of objects, in the forms that kubectl, jq and editors save."""

import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from underway.core import Refused, read_up_to, text_of
from underway.core.yaml import Dialect, parse_documents
from underway.ingress.routes.impl.rejection import printable

MAX_BYTES = 64 << 20
_MAX_NODES = 5_000_000
_JSON_SUFFIXES = (".json", ".jsonl", ".ndjson")
_BLANK = re.compile(r"\s*")


class Document(NamedTuple):
    place: str
    kind: str
    """The kind is empty if the document has none."""
    body: Any

    @property
    def api_version(self) -> str:
        return str(self.body.get("apiVersion") or "") if self.kind else ""

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def label(self) -> str:
        """Return a label such as `Deployment (apps/v1)`."""
        return printable(f"{self.kind} ({self.api_version})" if self.api_version else self.kind, 120)


def read_content(file: Path) -> str:
    content = read_up_to(file, MAX_BYTES + 1)
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES >> 20} MiB, which is the limit")
    return text_of(content)


def documents_in(text: str, file: Path) -> list[Document]:
    """Return the documents, with each list replaced by its items.

    No refusal shows a line, since the line may hold a key.
    """
    try:
        parsed = enumerate(_parsed(text, file), 1)
        return [each for number, body in parsed for each in _unlisted(body, f"document {number}")]
    except RecursionError:
        raise Refused("it is nested too deeply") from None


def _parsed(text: str, file: Path) -> list[Any]:
    if file.suffix.lower() in _JSON_SUFFIXES:
        return list(_json_documents(text))
    # The limit follows the size, so that a small file of aliases is refused soon.
    most = min(_MAX_NODES, 200_000 + 10 * len(text))
    return parse_documents(text, Dialect("kubectl", most, max_characters=16 * MAX_BYTES))


def _json_documents(text: str) -> Iterator[Any]:
    """Yield JSON documents that follow one another, as jq prints them."""
    decoder, end = json.JSONDecoder(), 0
    while (blank := _BLANK.match(text, end)) and blank.end() < len(text):
        try:
            document, end = decoder.raw_decode(text, blank.end())
        except ValueError as error:
            raise Refused(f"it is not JSON: {error}") from None
        yield document


def _unlisted(body: Any, place: str, implied: str = "") -> Iterator[Document]:
    """Yield the document, or the items of a list.

    `implied` is the kind of the items in a list such as RouteList, which do not repeat it.
    """
    if isinstance(body, list):
        for number, item in enumerate(body, 1):
            yield from _unlisted(item, f"{place}, item {number}", implied)
    elif body is not None:
        kind = body.get("kind", implied) if isinstance(body, dict) else ""
        if not isinstance(kind, str):
            yield Document(place, "", body)
        elif kind.endswith("List") and "items" in body:
            yield from _unlisted(body["items"], place, kind.removesuffix("List"))
        else:
            yield Document(place, kind, body)
