"""This module remembers the Lua scripts that a Service's clients use, since those are not replicated."""

import hashlib

_MOST_SCRIPTS = 1000
_MOST_BYTES = 8 * 1024 * 1024
_SHA_BYTES = 40


class Scripts:
    def __init__(self) -> None:
        self.bodies: dict[bytes, bytes] = {}
        """The script that was used last comes last. A body is empty if only its SHA has been seen."""
        self._bytes = 0

    def saw(self, body: bytes) -> None:
        self.used(hashlib.sha1(body, usedforsecurity=False).hexdigest().encode(), body)

    def used(self, sha: bytes, body: bytes = b"") -> None:
        if len(sha) != _SHA_BYTES:
            return
        known = self.bodies.pop(sha := sha.lower(), b"")
        self.bodies[sha] = known or body
        self._bytes += 0 if known else len(body)
        while len(self.bodies) > _MOST_SCRIPTS or self._bytes > _MOST_BYTES:
            self._bytes -= len(self.bodies.pop(next(iter(self.bodies))))

    def forget(self) -> None:
        self.bodies, self._bytes = {}, 0
