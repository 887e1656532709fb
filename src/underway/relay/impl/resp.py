"""This module finds where RESP frames end, without building their values or keeping their bytes."""

_BULK = frozenset(b"$=!")
_ELEMENTS = {ord("*"): 1, ord("~"): 1, ord(">"): 1, ord("%"): 2}
_ATTRIBUTES = ord("|")


class Frames:
    """This follows one stream of frames, in whatever pieces it arrives."""

    __slots__ = ("_skip", "_values", "open")

    def __init__(self) -> None:
        self.open = False
        """A frame has begun, and has yet to end."""
        self._values = 0
        self._skip = 0

    def advance(self, data: bytes, at: int) -> int:
        """Pass over one frame, or as much of it as there is, and return the position after that.

        Bytes that are left while the frame is `open` must be given again. A bad length raises ValueError.
        """
        values, size = self._values if self.open else 1, len(data)
        at += self._skip
        while values and (end := data.find(b"\n", at) + 1):
            kind = data[at]
            values -= 1
            if kind in _BULK:
                if (length := int(data[at + 1 : end])) >= 0:
                    end += length + 2
            elif kind in _ELEMENTS:
                if (length := int(data[at + 1 : end])) > 0:
                    values += length * _ELEMENTS[kind]
            elif kind == _ATTRIBUTES:
                values += 2 * int(data[at + 1 : end]) + 1
            at = end
        self._values = values
        if at > size:
            self._skip, self.open = at - size, True
            return size
        self._skip, self.open = 0, values > 0
        return at


def is_whole(data: bytes) -> bool:
    """Tell whether the data begins with a whole frame."""
    frames = Frames()
    frames.advance(data, 0)
    return not frames.open


def pack(*words: bytes) -> bytes:
    return b"*%d\r\n%b" % (len(words), b"".join(b"$%d\r\n%b\r\n" % (len(word), word) for word in words))


def bulk_at(data: bytes, at: int) -> tuple[bytes, int]:
    """Return the bulk string that begins there, and the position after it."""
    start = data.index(b"\n", at) + 1
    end = start + int(data[at + 1 : start])
    if end < start or not data.startswith(b"$", at):
        raise ValueError("not a bulk string")
    return data[start:end], end + 2
