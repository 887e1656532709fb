"""Reads a values file as Helm would, and refuses what Helm would misread in silence."""

import codecs
from pathlib import Path

from underway.core import Refused, read_up_to
from underway.documents import Dialect, parse_documents

MAX_BYTES = 1 << 20
_HELM = Dialect("Helm", max_nodes=200_000, may_quote=True)


def read_values(file: Path) -> object:
    return values_in(read_up_to(file, MAX_BYTES + 1))


def values_in(content: bytes) -> object:
    first, *later = parse_documents(_text(content), _HELM) or [None]
    if any(each is not None for each in later):
        raise Refused("it has several documents, and Helm 3 reads only the first; join them, without ---")
    return {} if first is None else first


def _text(content: bytes) -> str:
    if len(content) > MAX_BYTES:
        raise Refused(f"it is over {MAX_BYTES >> 20} MiB, which is the limit for a values file")
    if content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) or b"\0" in content[:2]:
        raise Refused("it is saved as UTF-16, which Helm 4 does not read reliably; save it as UTF-8")
    try:
        return content.decode().removeprefix("\N{BYTE ORDER MARK}")
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise Refused(f"line {line} is not UTF-8, which Helm requires; save the file as UTF-8") from None
