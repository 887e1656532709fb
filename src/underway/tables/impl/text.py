"""From a file's bytes to its text."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

from underway.core import Refused
from underway.tables.impl.problems import problem, setting, shown

_CHUNK = 1 << 16

_MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF8: "utf-8",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
}
_OTHER_KINDS = {
    rb"PK\x03\x04": "a workbook (.xlsx, .ods) or a zip archive. Save the sheet as CSV",
    rb"\xd0\xcf\x11\xe0": "an Excel workbook (.xls). Save the sheet as CSV",
    rb"\x1f\x8b|BZh.1AY|\xfd7zXZ|\x28\xb5\x2f\xfd": "compressed. Unpack it",
    rb"%PDF-": "a PDF. Export the data as CSV",
    rb"PAR1\x15": "Parquet. Export the data as CSV",
    rb"SQLite format 3": "an SQLite database. Export the table as CSV",
    rb"(?i)(\xef\xbb\xbf)?\s*<(\?xml|!doctype|html|table)": "XML or HTML. Export the data as CSV",
    rb"\s*```": "wrapped in a Markdown code fence. Remove the lines with ```",
    rb"version https://git-lfs": "a Git LFS pointer. Fetch the file that it stands for",
}

# The Western and Central European code pages agree on these, and only within a word of Latin letters
# are they unlikely to be Cyrillic, Greek or half of an Asian character.
_LETTERS = "äöüßéóôáíúÄÖÜÉÓÔÁÍÚ"
_SIGNS = "€§°\xa0\u2013\u2014\u2018\u2019\u201c\u201d"
_DOUBTFUL = re.compile(
    f"[^\\x00-\\x7f{_LETTERS}{_SIGNS}]|(?<![A-Za-z{_LETTERS}])[{_LETTERS}]+(?![A-Za-z{_LETTERS}])"
    f"|[{_LETTERS}]{{3}}"
)
_PAGES = (1252, 1250, 1251)
_WORD_END = re.compile(r"[^\s,;|\"]*")


@dataclass(frozen=True)
class Text:
    file: Path
    encoding: str
    guessed: bool = False

    def chunks(self) -> Iterator[str]:
        """With no byte-order mark, and every kind of line break as \\n."""
        line, column = 1, 1
        try:
            with self.file.open(encoding=self.encoding, errors="replace") as stream:
                while chunk := stream.read(_CHUNK):
                    if (line, column) == (1, 1):
                        chunk = chunk.lstrip("\ufeff")
                    # What could not be decoded, now or by an earlier program, is U+FFFD.
                    if "\0" in chunk or "\ufffd" in chunk:
                        bad = chunk.replace("\0", "\ufffd").index("\ufffd")
                        raise problem(
                            f"{shown(_word_at(chunk, bad))} has a NUL or a broken character, so this is not"
                            f" {self.encoding} text."
                            f" Save the file as UTF-8, or set {setting('encoding')}",
                            *place_after(chunk[:bad], line, column),
                        )
                    line, column = place_after(chunk, line, column)
                    yield chunk
        except OSError as error:
            raise _unreadable(error) from error
        except UnicodeError as error:
            raise Refused(f"this is not {self.encoding} text: {error}") from error

    def ends_with_a_break(self) -> bool:
        try:
            with self.file.open("rb") as stream:
                stream.seek(max(0, self.file.stat().st_size - 8))
                return stream.read().rstrip(b"\0\x1a").endswith((b"\n", b"\r"))
        except OSError as error:
            raise _unreadable(error) from error


def place_after(text: str, line: int, column: int) -> tuple[int, int]:
    breaks = text.count("\n")
    return (line + breaks, len(text) - text.rfind("\n")) if breaks else (line, column + len(text))


def text_of(file: Path, encoding: str) -> Text:
    try:
        if file.exists() and not file.is_file():
            raise Refused("this is not a regular file")
        with file.open("rb") as stream:
            head = stream.read(1024)
        for pattern, kind in _OTHER_KINDS.items():
            if re.match(pattern, head):
                raise Refused(f"this is {kind}")
        named = None if encoding == "auto" else codecs.lookup(encoding).name
        if evident := _evident_encoding(head):
            return Text(file, evident)
        if named:
            return _named(file, named)
        return Text(file, "utf-8") if _is_utf8(file) else _guessed(file)
    except OSError as error:
        raise _unreadable(error) from error


def _evident_encoding(head: bytes) -> str | None:
    for mark, encoding in _MARKS.items():
        if head.startswith(mark):
            return encoding
    even, odd = head[::2].count(0), head[1::2].count(0)
    if max(even, odd) > len(head) / 8 > 4 * min(even, odd):
        return "utf-16-be" if even > odd else "utf-16-le"
    return None


def _named(file: Path, encoding: str) -> Text:
    """A setting often outlives the file that needed it, and a code page reads any bytes without complaint."""
    if not encoding.startswith("utf") and _is_utf8(file):
        line, column = 1, 1
        for chunk in Text(file, "utf-8").chunks():
            if found := re.search(r"[^\x00-\x7f]", chunk):
                raise problem(
                    f"{shown(_word_at(chunk, found.start()))} is UTF-8, not {encoding}."
                    f" Remove the setting {setting('encoding')}",
                    *place_after(chunk[: found.start()], line, column),
                )
            line, column = place_after(chunk, line, column)
    return Text(file, encoding)


def _is_utf8(file: Path) -> bool:
    """Also if it is cut off within its last character."""
    decoder = codecs.getincrementaldecoder("utf-8")()
    with file.open("rb") as stream:
        try:
            while chunk := stream.read(_CHUNK):
                decoder.decode(chunk)
        except UnicodeDecodeError:
            return False
    return True


def _guessed(file: Path) -> Text:
    line, column, held = 1, 1, ""
    for chunk in chain(Text(file, "latin-1").chunks(), ["\n"]):
        # The last word may go on in the next chunk.
        raw = held + chunk
        end = len(raw) - min(len(_word_at(raw, len(raw))), 100)
        raw, held = raw[:end], raw[end:]
        if not raw.isascii() and (found := _DOUBTFUL.search(_read_as(raw, "windows-1252"))):
            word = _word_at(raw, found.start())
            readings = (f"{shown(_read_as(word, f'windows-{page}'))} in windows-{page}" for page in _PAGES)
            raise problem(
                f"the file is not UTF-8, and its encoding is in doubt: this reads {', '.join(readings)}."
                f" Save it as UTF-8, or set {setting('encoding')}",
                *place_after(raw[: found.start()], line, column),
            )
        line, column = place_after(raw, line, column)
    return Text(file, "windows-1252", guessed=True)


def _read_as(raw: str, encoding: str) -> str:
    return raw.encode("latin-1").decode(encoding, "replace")


def _word_at(text: str, index: int) -> str:
    before, after = _WORD_END.findall(text[:index][::-1][:200])[0], _WORD_END.findall(text[index:][:200])[0]
    return f"{before[::-1]}{after}"


def _unreadable(error: OSError) -> Refused:
    return Refused(f"cannot read it: {error.strerror}")
