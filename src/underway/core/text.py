"""The one place where the bytes of a user's file become text."""

import codecs
import io
from collections.abc import Iterable, Iterator
from typing import cast

import webencodings

from underway.core.errors import Refused

# No text has a NUL, so one marks the place of bytes that cannot be decoded.
_AS_NUL = "underway-nul"
codecs.register_error(_AS_NUL, lambda error: ("\0", error.end))


class NotText(Refused):
    def __init__(self, line: int, encoding: str) -> None:
        self.cause = f"line {line} is not {encoding.upper()} text"
        super().__init__(f"{self.cause}; save the file as UTF-8")


def decoded(chunks: Iterable[bytes], encoding: str = "utf-8") -> Iterator[str]:
    """A byte-order mark outranks `encoding`, which is one of Python's names. Nothing is guessed."""
    line, used = 1, webencodings.Encoding(encoding, codecs.lookup(encoding))
    breaks = io.IncrementalNewlineDecoder(None, translate=True)
    try:
        texts, used = webencodings.iter_decode(chunks, used, errors=_AS_NUL)
        for text in cast("Iterator[str]", texts):
            good, nul, _ = text.partition("\0")
            line += breaks.decode(good, final=bool(nul)).count("\n")
            if nul:
                raise NotText(line, used.name)
            yield text
    except UnicodeError:
        # Python's utf-16 refuses a file without a mark in this way.
        raise NotText(line, used.name) from None


def text_of(content: bytes) -> str:
    return "".join(decoded([content]))
