"""This module reads a user's file. It is the one place where the bytes of such a file become text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import cast

import webencodings

from underway.core.errors import Refused

# Half a surrogate pair is in no text, so it marks the place of bytes that cannot be decoded.
_UNDECODABLE = "\ud800"
_MARKING = "underway-mark"
codecs.register_error(_MARKING, lambda error: (_UNDECODABLE, error.end))


class NotText(Refused):
    def __init__(self, line: int, encoding: str, has_nul: bool = False) -> None:
        self.cause = f"line {line} is not {encoding.upper()} text{', since it has a NUL' if has_nul else ''}"
        super().__init__(f"{self.cause}; save the file as UTF-8")


def decoded(chunks: Iterable[bytes], encoding: str = "utf-8") -> Iterator[str]:
    """Decode with `encoding`, one of Python's names, unless a byte-order mark overrides it. Never guess."""
    line, used = 1, webencodings.Encoding(encoding, codecs.lookup(encoding))
    breaks = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        texts, used = webencodings.iter_decode(chunks, used, errors=_MARKING)
        for text in cast("Iterator[str]", texts):
            good = text.partition(_UNDECODABLE)[0].partition("\0")[0]
            line += breaks.decode(good, final=good != text).count("\n")
            if good != text:
                raise NotText(line, used.name, has_nul=text[len(good)] == "\0")
            yield text
    except UnicodeError:
        # Python's utf-16 refuses a file without a mark in this way.
        raise NotText(line, used.name) from None


def text_of(content: bytes) -> str:
    return "".join(decoded([content]))


def read_up_to(file: Path, most_bytes: int, called: str = "it") -> bytes:
    """Read at most `most_bytes`. To notice a file that is too large, ask for one byte more.

    The file may be a pipe or a device, so its size cannot be asked first. `called` is its name in the error.
    """
    try:
        with file.open("rb") as stream:
            return stream.read(most_bytes)
    except OSError as error:
        raise Refused(f"cannot read {called}: {error.strerror}") from None
