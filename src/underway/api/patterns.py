"""Users' regular expressions, matched without backtracking, so that none can hang its reader."""

import re
from collections.abc import Iterator
from typing import NamedTuple

_MAX_ATOMS = 500
_MAX_REMEMBERED_STEPS = 512
_TOKEN = re.compile(
    r"""(?P<character> \[\^?(?:\\.|(?!&&|--|~~|\|\|)[^][\\])+\] | \\[dDwWsS\W] | [^][\\(){}|*+?^$] )
      | (?P<repeat> [*+?] | \{(?:\d+|\d*,\d*)\} ) \??
      | (?P<mark> \(\?: | \((?!\?) | [)|^$] )""",
    re.VERBOSE | re.ASCII,
)
_SHORT_REPEATS = {"*": "0,", "+": "1,", "?": "0,1"}


class _Piece(NamedTuple):
    """A part of a pattern. Sets of its positions are the bits of a number."""

    optional: bool
    first: int
    last: int


_NOTHING = _Piece(True, 0, 0)
_START = _Piece(False, 1, 1)


class Pattern:
    """A Glushkov automaton: a position for each character of the pattern, and which may follow which.

    Raises ValueError for a pattern that is malformed, or needs more than such an automaton can do.
    """

    def __init__(self, text: str) -> None:
        self._tokens = [*_tokens(text), ("mark", "")]
        try:
            re.compile(text)
        except (re.error, OverflowError) as error:
            raise ValueError(str(error)) from None
        self._at = self._atoms = 0
        self._follows = [0]
        self._positions: dict[re.Pattern[str], int] = {}
        self._steps: dict[tuple[int, str], int] = {}
        self._ends = self._join(_START, self._choice(outermost=True)).last

    def matches(self, value: str) -> bool:
        """The whole of it."""
        state = _START.last
        for character in value:
            known = self._steps.get((state, character))
            if not (state := self._step(state, character) if known is None else known):
                return False
        return bool(state & self._ends)

    def _step(self, state: int, character: str) -> int:
        reached = 0
        for position in _bits(state):
            reached |= self._follows[position]
        reached &= sum(positions for test, positions in self._positions.items() if test.match(character))
        if len(self._steps) >= _MAX_REMEMBERED_STEPS:
            self._steps.clear()
        self._steps[state, character] = reached
        return reached

    def _choice(self, outermost: bool = False) -> _Piece:
        whole = self._sequence(outermost)
        while self._skip("|"):
            other = self._sequence(outermost)
            whole = _Piece(
                whole.optional or other.optional, whole.first | other.first, whole.last | other.last
            )
        return whole

    def _sequence(self, outermost: bool) -> _Piece:
        whole = _NOTHING
        if outermost:
            self._skip("^")
        while self._tokens[self._at][1] not in ("|", ")", ""):
            if outermost and self._tokens[self._at][1] == "$" and self._tokens[self._at + 1][1] in ("|", ""):
                self._at += 1
            else:
                whole = self._join(whole, self._repeated())
        return whole

    def _repeated(self) -> _Piece:
        start = self._at
        piece = self._atom()
        kind, repeat = self._tokens[self._at]
        if kind != "repeat":
            return piece
        end = self._at + 1
        low, comma, high = _SHORT_REPEATS.get(repeat, repeat.strip("{}")).partition(",")
        least, endless = int(low or 0), bool(comma and not high)
        whole = _NOTHING
        for copy in range(max(least, 1) if endless else int(high or low)):
            if copy:
                self._at = start
                piece = self._atom()
            whole = self._join(whole, piece._replace(optional=piece.optional or copy >= least))
        if endless:
            self._join(piece, piece)
        self._at = end
        return whole

    def _atom(self) -> _Piece:
        kind, token = self._tokens[self._at]
        self._at += 1
        self._atoms += 1
        if self._atoms > _MAX_ATOMS:
            raise ValueError(f"with its repeats written out, it has over {_MAX_ATOMS} parts")
        if kind == "character":
            position, test = 1 << len(self._follows), re.compile(token)
            self._follows.append(0)
            self._positions[test] = self._positions.get(test, 0) | position
            return _Piece(False, position, position)
        if not token.startswith("("):
            raise ValueError(f"{token} is not supported in that place")
        inner = self._choice()
        self._skip(")")
        return inner

    def _join(self, before: _Piece, after: _Piece) -> _Piece:
        for position in _bits(before.last):
            self._follows[position] |= after.first
        return _Piece(
            before.optional and after.optional,
            before.first | (after.first if before.optional else 0),
            after.last | (before.last if after.optional else 0),
        )

    def _skip(self, mark: str) -> bool:
        found = self._tokens[self._at] == ("mark", mark)
        self._at += found
        return found


def _tokens(text: str) -> Iterator[tuple[str, str]]:
    at = 0
    while at < len(text):
        token = _TOKEN.match(text, at)
        if token is None or token.lastgroup is None:
            raise ValueError(f"what starts at {text[at : at + 8]!r} is malformed or not supported")
        yield token.lastgroup, token[token.lastgroup]
        at = token.end()


def _bits(number: int) -> Iterator[int]:
    while number:
        highest = number.bit_length() - 1
        yield highest
        number ^= 1 << highest
