"""This module reads a values file as Helm would, and refuses what Helm would silently misread."""

from pathlib import Path

from underway.core import Refused, read_up_to, text_of
from underway.core.yaml import Dialect, parse_documents

MAX_BYTES = 1 << 20
_HELM = Dialect("Helm", max_nodes=200_000, max_characters=16 * MAX_BYTES, may_quote=True)


def read_values(file: Path) -> object:
    content = read_up_to(file, MAX_BYTES + 1)
    _require_size(content)
    return values_in(text_of(content))


def values_in(text: str) -> object:
    _require_size(text.encode())
    first, *later = parse_documents(text, _HELM) or [None]
    if any(each is not None for each in later):
        raise Refused("it has several documents, and Helm 3 reads only the first; join them, without ---")
    return {} if first is None else first


def _require_size(content: bytes) -> None:
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES >> 20} MiB, which is the limit for a values file")
