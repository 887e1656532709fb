"""This module reads a table's file as text, a chunk at a time."""

import io
from collections import deque
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from underway.core import NotText, Refused, decoded
from underway.datasets.tables.impl.problems import problem, setting

_CHUNK = 1 << 16


@dataclass(frozen=True)
class Text:
    file: Path
    encoding: str

    def chunks(self) -> Iterator[str]:
        """Yield the text in chunks that are never empty, with every kind of line break as \\n."""
        line, column = 1, 1
        for chunk in self._translated():
            if (line, column) == (1, 1):
                # A program that took an earlier byte-order mark for text has saved it behind its own.
                chunk = chunk.lstrip("\ufeff")
            if (lost := chunk.find("\ufffd")) >= 0:
                raise problem(
                    "an earlier program has replaced a character by U+FFFD. Export the file again, as UTF-8",
                    *place_after(chunk[:lost], line, column),
                )
            line, column = place_after(chunk, line, column)
            if chunk:
                yield chunk

    def ends_with_a_break(self) -> bool:
        return "".join(deque(self.chunks(), maxlen=2)).rstrip("\x1a").endswith("\n")

    def _translated(self) -> Iterator[str]:
        breaks = io.IncrementalNewlineDecoder(None, translate=True)
        encoding = "utf-8" if self.encoding == "auto" else self.encoding
        try:
            # The file is read several times, which a pipe does not allow.
            if self.file.exists() and not self.file.is_file():
                raise Refused("this is not a regular file")
            with self.file.open("rb") as stream:
                yield from map(breaks.decode, decoded(iter(partial(stream.read, _CHUNK), b""), encoding))
        except OSError as error:
            raise Refused(f"cannot read it: {error.strerror}") from error
        except NotText as error:
            raise Refused(
                f"{error.cause}. Set {setting('encoding')} to what the file is in, such as windows-1252,"
                " or save it as CSV or JSON in UTF-8"
            ) from error
        yield breaks.decode("", final=True)


def place_after(text: str, line: int, column: int) -> tuple[int, int]:
    breaks = text.count("\n")
    return (line + breaks, len(text) - text.rfind("\n")) if breaks else (line, column + len(text))
