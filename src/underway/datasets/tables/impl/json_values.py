"""This module takes JSON text apart one value at a time, and knows the line of each."""

import json
import re
from collections.abc import Iterator
from typing import Any

from underway.core import Refused
from underway.datasets.tables.impl.problems import problem, shown
from underway.datasets.tables.impl.source import MAX_LINE, JsonNumber
from underway.datasets.tables.impl.text import place_after

_SPACE = re.compile(r"[ \t\n]*")


class Members(list[tuple[str, Any]]):
    """This list holds a JSON object's members. Unlike a dict, it keeps a name that is given twice."""


class JsonValues:
    def __init__(self, chunks: Iterator[str]) -> None:
        self._chunks = chunks
        self._text, self._at = "", 0
        self._counted, self._place = 0, (1, 1)
        self._decode = json.JSONDecoder(
            object_pairs_hook=Members, parse_float=JsonNumber, parse_int=JsonNumber, parse_constant=JsonNumber
        ).raw_decode

    def peek(self) -> str:
        """Return the next character that is not white space, or an empty string at the end."""
        while True:
            self._at = _SPACE.match(self._text, self._at).end()  # type: ignore[union-attr]
            if self._at < len(self._text) or not self._read_more():
                return self._text[self._at : self._at + 1]

    def expect(self, character: str) -> None:
        if not self._take(character):
            raise self.malformed(f"expected {character!r}")

    def items(self, opening: str, closing: str) -> Iterator[None]:
        """Go through an array or an object, and pause before each item, which the caller must take."""
        self.expect(opening)
        more = not self._take(closing)
        while more:
            yield
            if more := not self._take(closing):
                self.expect(",")

    def looking_at(self, pattern: re.Pattern[str]) -> bool:
        self.peek()
        if len(self._text) - self._at < 4096:
            self._read_more()
        return bool(pattern.match(self._text, self._at))

    def value(self) -> Any:
        self.peek()
        while True:
            try:
                value, end = self._decode(self._text, self._at)
            except RecursionError as error:
                raise problem("the JSON is nested too deeply for a table", *self.place()) from error
            except json.JSONDecodeError as error:
                # A value that only goes on in the next chunk fails near the end, or in a string.
                cut = error.pos > len(self._text) - 16 or error.msg.startswith("Unterminated")
                if cut and len(self._text) - self._at > MAX_LINE:
                    raise problem(
                        f"the value is longer than the limit of {MAX_LINE:,} characters", *self.place()
                    ) from error
                ahead = error.pos - self._at
                if not (cut and self._read_more()):
                    self._at += ahead
                    raise self.malformed(error.msg.removesuffix(" at").lower(), cut) from error
            else:
                ahead = end - self._at
                if not (isinstance(value, JsonNumber) and end > len(self._text) - 4 and self._read_more()):
                    self._at += ahead
                    return value

    def place(self) -> tuple[int, int]:
        self._place = place_after(self._text[self._counted : self._at], *self._place)
        self._counted = self._at
        return self._place

    def malformed(self, cause: str, near_the_end: bool = False) -> Refused:
        rest = self._text[self._at : self._at + 30]
        if not rest.strip() or (near_the_end and cause.startswith("unterminated")):
            return problem("the JSON ends too early. The file may be cut off", *self.place())
        return problem(f"this is not valid JSON: {cause}, at {shown(rest)}", *self.place())

    def _take(self, character: str) -> bool:
        if found := self.peek() == character:
            self._at += 1
        return found

    def _read_more(self) -> bool:
        if not (chunk := next(self._chunks, "")):
            return False
        self.place()
        self._text, self._at, self._counted = self._text[self._at :] + chunk, 0, 0
        return True
