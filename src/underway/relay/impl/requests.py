"""This module cuts a client's bytes into commands. A command that is too large to keep comes in pieces."""

import codecs
import re

from underway.relay.impl.resp import Frames, bulk_at

REST = b""
"""This stands for the name in each further piece of a large command."""
NOISE = b" "
"""This stands for the name of bytes that are no command. Nothing after them can be followed."""

_STRANGERS_BYTES = 64 * 1024
_USERS_BYTES = 1024 * 1024
_NAME = re.compile(rb"\*[1-9]\d*\r\n\$\d+\r\n([^\r ]{1,40})\r\n").match
_EMPTY = re.compile(rb"\*(0|-\d+)\r\n").fullmatch
_ARRAY = ord("*")
_UNKNOWN = b"?"
_INLINE_WORD = re.compile(rb"""(?=\S)([^\s"']*)(?:"((?:\\.|[^"\\])*)"|'((?:\\'|[^'])*)')?(?:\s+|\Z)""")
_ESCAPE = re.compile(rb"\\(?:(x[0-9a-fA-F]{2}|[nrtba])|(.))")


class Requests:
    __slots__ = ("_at", "_data", "_frames", "_limit", "_noise", "_scanned", "midway", "waiting")

    def __init__(self) -> None:
        self.waiting = 0
        """This many bytes have not been taken."""
        self.midway = False
        """Only a part of a command has been taken."""
        self._data = b""
        self._at = self._scanned = 0
        self._frames = Frames()
        self._limit = _STRANGERS_BYTES
        self._noise = False

    @property
    def full(self) -> bool:
        return self.waiting >= self._limit

    def trust(self) -> None:
        """Keep more for a client that has logged in."""
        self._limit = _USERS_BYTES

    def feed(self, data: bytes) -> None:
        self._data = self._data[self._at :] + data if self.waiting else data
        self._scanned -= self._at
        self._at, self.waiting = 0, len(self._data)

    def take(self) -> tuple[bytes, bytes] | None:
        """Return the next command's name in capitals, and its bytes. None means that more must come."""
        while self.waiting:
            data, at, frames = self._data, self._at, self._frames
            if self._noise:
                return NOISE, self._cut(len(data))
            try:
                if data[at] != _ARRAY and not self.midway:
                    if end := data.find(b"\n", at) + 1:
                        if words := _inline_words(data[at:end]):
                            return (words[0].upper().strip() or _UNKNOWN), self._cut(end)
                        self._cut(end)
                        continue
                    end = at
                else:
                    end = self._scanned = frames.advance(data, self._scanned)
            except ValueError:
                self._noise = True
                continue
            if self.midway and end > at:
                self.midway = frames.open
                return REST, self._cut(end)
            if frames.open or end == at:
                if not self.full:
                    return None
                if end == at:
                    self._noise = True
                    continue
                self.midway = True
            if name := _NAME(data, at):
                return name[1].upper(), self._cut(end)
            # The engine does not answer an empty command.
            if not _EMPTY(command := self._cut(end)):
                return _UNKNOWN, command
        return None

    def _cut(self, end: int) -> bytes:
        piece = self._data[self._at : end]
        self.waiting = len(self._data) - end
        if self.waiting:
            self._at = self._scanned = end
        else:
            self._data, self._at, self._scanned = b"", 0, 0
        return piece


def words_of(command: bytes) -> list[bytes]:
    """Return the words of a whole command. One that the engine would not understand raises ValueError."""
    if command[0] != _ARRAY:
        return _inline_words(command)
    words, at = [], command.index(b"\n") + 1
    while at < len(command):
        word, at = bulk_at(command, at)
        words.append(word)
    return words


def _inline_words(line: bytes) -> list[bytes]:
    """Split a line that was typed, with Valkey's rules for quotes."""
    words, at, line = [], 0, line.strip()
    while at < len(line):
        if not (found := _INLINE_WORD.match(line, at)):
            raise ValueError("unbalanced quotes")
        bare, double, single = found.groups(b"")
        words.append(bare + _ESCAPE.sub(_unescaped, double) + single.replace(b"\\'", b"'"))
        at = found.end()
    return words


def _unescaped(found: re.Match[bytes]) -> bytes:
    return codecs.decode(found[0], "unicode_escape").encode("latin-1") if found[1] else found[2]
