"""This module stores sets by key, for when there are very many sets and most have one member."""

from collections.abc import Collection, Hashable, KeysView
from typing import Generic, TypeVar

T = TypeVar("T", bound=Hashable)


class Index(Generic[T]):
    """A key is present only while it has members. A lone member is kept in a tuple, a quarter of the size."""

    def __init__(self) -> None:
        self._members: dict[str, tuple[T] | dict[T, None]] = {}

    def __contains__(self, key: str) -> bool:
        return key in self._members

    def __getitem__(self, key: str) -> Collection[T]:
        return self._members.get(key, ())

    def keys(self) -> KeysView[str]:
        return self._members.keys()

    def add(self, key: str, member: T) -> None:
        members = self._members.get(key)
        if members is None:
            self._members[key] = (member,)
        elif isinstance(members, dict):
            members[member] = None
        elif member not in members:
            self._members[key] = dict.fromkeys((*members, member))

    def remove(self, key: str, member: T) -> None:
        """Remove the member, which must be present under the key."""
        members = self._members[key]
        if isinstance(members, dict) and len(members) > 1:
            del members[member]
        else:
            del self._members[key]
