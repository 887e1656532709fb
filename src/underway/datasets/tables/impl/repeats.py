"""This module finds the hashes that occur twice, with a temporary file in place of memory."""

import tempfile
from array import array
from collections.abc import Iterable, Iterator
from typing import IO, Self

from underway.core import Unavailable

_BUCKETS = 256
_HELD = 1 << 17
_ENOUGH = 1000


class Repeats:
    def __init__(self) -> None:
        self._buckets = [array("q") for _ in range(_BUCKETS)]
        self._file: IO[bytes] | None = None
        self._spills: list[array[int]] = []
        """Each spill's array says where every bucket starts in the file, and where the last ends."""

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        if self._file:
            self._file.close()

    def add(self, hashes: Iterable[int]) -> None:
        buckets = self._buckets
        for each in hashes:
            buckets[each % _BUCKETS].append(each)
        if sum(map(len, buckets)) > _HELD:
            try:
                self._spill()
            except OSError as error:
                raise Unavailable(f"cannot write a temporary file to check the keys: {error}") from error

    def found(self) -> set[int]:
        """Return the repeated hashes. The search stops early once it has found more than `_ENOUGH`."""
        repeated: set[int] = set()
        for bucket in range(_BUCKETS):
            seen: set[int] = set()
            for part in self._parts(bucket):
                if seen.isdisjoint(distinct := set(part)) and len(distinct) == len(part):
                    seen |= distinct
                    continue
                for each in part:
                    (repeated if each in seen else seen).add(each)
            if len(repeated) > _ENOUGH:
                break
        return repeated

    def _spill(self) -> None:
        self._file = self._file or tempfile.TemporaryFile()  # noqa: SIM115
        offsets = array("q", [self._file.tell()])
        for bucket in self._buckets:
            offsets.append(offsets[-1] + self._file.write(bucket))
            del bucket[:]
        self._file.flush()
        self._spills.append(offsets)

    def _parts(self, bucket: int) -> Iterator["array[int]"]:
        yield self._buckets[bucket]
        if self._file:
            for offsets in self._spills:
                self._file.seek(offsets[bucket])
                yield array("q", self._file.read(offsets[bucket + 1] - offsets[bucket]))
