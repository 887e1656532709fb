"""This module matches an engine's replies to the commands that were sent, and edits those that need it."""

import sys
from collections import deque
from collections.abc import Callable
from dataclasses import dataclass
from enum import IntEnum

from underway.relay.impl.commands import MESSAGE, REFUSALS
from underway.relay.impl.resp import Frames, is_whole

Edit = tuple[int, bytes]
"""This many bytes at the start of a reply are replaced, with these."""
SWALLOW: Edit = sys.maxsize, b""

_HEAD_BYTES = 128
_LONGEST_LINE = 1024 * 1024
_ERROR, _PUSH, _ARRAY = b"->*"


class Needs(IntEnum):
    """This says what must happen before a reply may leave."""

    NOTHING = 0
    LOOK = 1
    CONFIRMATION = 2


@dataclass(slots=True)
class Note:
    """A note is kept for each command whose reply matters to the relay."""

    on_reply: Callable[[bytes], Edit | None] | None = None
    """This is given the first bytes of each frame of the reply."""
    shows_data: bool = False
    frames: Callable[[], int] | None = None
    """This tells how many frames the reply has, once it is due. An error has only one."""
    size: int = 0
    number: int = 0


class Replies:
    def __init__(self) -> None:
        self.sent = self.answered = 0
        self.last_write = 0
        """This is the number of the last command that may have changed anything."""
        self.last_error = 0
        self.noted_bytes = 0
        self.arrays_may_be_messages = False
        self._notes: deque[Note] = deque()
        self._lost_from = sys.maxsize
        self._frames = Frames()
        self._unread = b""
        self._frames_left = 0
        self._cut = 0
        self._answers = self._shows = False

    @property
    def followed(self) -> bool:
        return self._lost_from == sys.maxsize

    @property
    def quiet(self) -> bool:
        """Every command has its whole reply."""
        return self.sent == self.answered and self.followed and not (self._frames.open or self._unread)

    @property
    def may_write(self) -> bool:
        return self.answered < self.last_write or not self.followed

    def expect(self, note: Note) -> None:
        self.sent += 1
        if self.followed:
            note.number, note.size = self.sent, note.size + _HEAD_BYTES
            self.noted_bytes += note.size
            self._notes.append(note)

    def lose_track(self) -> None:
        """From the next command on, pass whatever comes."""
        self._lost_from = min(self._lost_from, self.sent + 1)

    def read(self, data: bytes) -> tuple[bytes, Needs]:
        """Return the bytes for the client."""
        if self._unread:
            data = self._unread + data
        needs = Needs.CONFIRMATION if self.answered < self.last_write else Needs.LOOK
        frames, notes, size = self._frames, self._notes, len(data)
        pieces: list[bytes] = []
        at = kept = 0
        shows = False
        while at < size:
            if not frames.open:
                number = self.answered + 1
                if number >= self._lost_from:
                    at, shows, needs = size, True, Needs.CONFIRMATION
                    break
                plain = number <= self.sent and not (notes and notes[0].number == number)
                if plain and data[at] != _ERROR and data[at] != _PUSH and not self.arrays_may_be_messages:
                    self._answers = self._shows = True
                    self._cut = 0
                else:
                    head = data[at : at + _HEAD_BYTES]
                    if len(head) < _HEAD_BYTES and not is_whole(head):
                        break
                    self._cut, insert = self._begin(head) or (0, b"")
                    if insert:
                        pieces += data[kept:at], insert
                        kept = at
            end = frames.advance(data, at)
            if self._cut:
                pieces.append(data[kept:at])
                kept = min(end, at + self._cut)
                self._cut -= kept - at
            shows |= self._shows
            at = end
            if frames.open:
                break
            self.answered += self._answers
        if size - at > _LONGEST_LINE:
            self._frames, self._lost_from, at, shows = Frames(), 0, size, True
        self._unread = data[at:]
        out = b"".join((*pieces, data[kept:at])) if pieces else data[:at]
        return out, needs if shows else Needs.NOTHING

    def _begin(self, head: bytes) -> Edit | None:
        """Work out what the frame with these first bytes is."""
        kind, number = head[0], self.answered + 1
        self._answers, self._shows = False, True
        if (kind == _PUSH or (kind == _ARRAY and self.arrays_may_be_messages)) and MESSAGE(head):
            return None
        if number > self.sent:
            self._lost_from = 0
            return None
        self._answers = True
        if kind == _ERROR:
            self.last_error, self._shows = number, not head.startswith(REFUSALS)
        if not self._notes or (note := self._notes[0]).number != number:
            return None
        self._shows &= note.shows_data
        if note.frames and kind != _ERROR:
            self._frames_left = (self._frames_left or note.frames()) - 1
            self._answers = not self._frames_left
        if self._answers:
            self.noted_bytes -= self._notes.popleft().size
        edit = note.on_reply(head) if note.on_reply else None
        self._shows &= edit is not SWALLOW
        return edit
