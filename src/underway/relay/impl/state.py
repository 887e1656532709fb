"""This module holds what the engine knows of a session, so that another engine can be told the same."""

from collections.abc import Iterator

from underway.relay.impl.commands import with_sealed
from underway.relay.impl.resp import pack

_MOST_SUBSCRIBED_BYTES = 4 * 1024 * 1024
_BYTES_PER_CHANNEL = 64
_CHANNELS_PER_COMMAND = 1000


class State:
    def __init__(self) -> None:
        self.login: list[bytes] = []
        """These are the words of an AUTH that has succeeded."""
        self.protocol = 2
        self.settings: dict[bytes, bytes] = {}
        """This has the last command that has changed each setting, such as the database."""
        self._channels: dict[bytes, set[bytes]] = {}
        self._subscribed_bytes = 0

    @property
    def listening(self) -> bool:
        return self._subscribed_bytes > 0

    @property
    def overfull(self) -> bool:
        return self._subscribed_bytes > _MOST_SUBSCRIBED_BYTES

    def subscriptions(self, kind: bytes) -> int:
        return len(self._channels.get(kind, ()))

    def subscribe(self, kind: bytes, channels: list[bytes]) -> None:
        present = self._channels.setdefault(kind, set())
        new = set(channels) - present
        present |= new
        self._subscribed_bytes += _size(new)

    def unsubscribe(self, kind: bytes, channels: list[bytes]) -> None:
        present = self._channels.get(kind, set())
        gone = present.intersection(channels or present)
        present -= gone
        self._subscribed_bytes -= _size(gone)

    def reset(self) -> None:
        # RESET keeps the names of the client's library.
        self.settings = {name: each for name, each in self.settings.items() if name.startswith(b"LIB-")}
        self.login, self.protocol, self._channels, self._subscribed_bytes = [], 2, {}, 0

    def commands(self, key: str) -> Iterator[tuple[bytes, int]]:
        """Yield the commands that bring a new connection to this state, each with its count of frames."""
        if self.login:
            yield with_sealed(self.login, -1, key), 1
        if self.protocol != 2:
            yield pack(b"HELLO", b"%d" % self.protocol), 1
        for command in self.settings.values():
            yield command, 1
        for kind, present in self._channels.items():
            channels = list(present)
            for start in range(0, len(channels), _CHANNELS_PER_COMMAND):
                some = channels[start : start + _CHANNELS_PER_COMMAND]
                yield pack(kind, *some), len(some)


def _size(channels: set[bytes]) -> int:
    return sum(map(len, channels)) + _BYTES_PER_CHANNEL * len(channels)
