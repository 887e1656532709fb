"""A SCAN that went on with another engine's cursor would skip keys, so each cursor names its engine.

The name is in high bits, which the engine ignores. Cursors stay below 2**53, for JavaScript's sake.
"""

import re
import zlib

_SHIFT = 40
_TAGS = 2**13 - 1
_REPLY = re.compile(rb"\*2\r\n\$\d+\r\n([1-9]\d{0,11})\r\n").match


def tag_of(run_id: bytes) -> int:
    return zlib.crc32(run_id) % _TAGS + 1


def is_foreign(cursor: bytes, tag: int) -> bool:
    """Tell whether the scan must begin again. It then repeats elements, as any scan may."""
    return cursor.isdigit() and len(cursor) <= 16 and int(cursor) >> _SHIFT not in (0, tag)


def tagged(head: bytes, tag: int) -> tuple[int, bytes] | None:
    """Return how many bytes of a reply to replace, and with what."""
    if not (found := _REPLY(head)):
        return None
    cursor = b"%d" % (tag << _SHIFT | int(found[1]))
    return found.end(), b"*2\r\n$%d\r\n%b\r\n" % (len(cursor), cursor)
