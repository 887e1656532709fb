"""This module computes a checksum of a table's content, whatever the order of its rows and columns."""

import hashlib
import json
from collections.abc import Sequence

from underway.datasets.tables.impl.numbers import without_trailing_zeros
from underway.drivers.capabilities import Cells, Column

_digest = type(hashlib.blake2s()).digest
_MODULUS = 2**256 - 1
"""Under this modulus, digests that are strung together as one number come to their sum."""


class Checksum:
    def __init__(self, columns: Sequence[Column], key: Sequence[int]) -> None:
        self._columns = sorted(enumerate(columns), key=lambda each: each[1].name)
        self._shape = [
            [(each.name, each.type) for _, each in self._columns],
            [columns[at].name for at in key],
        ]
        self._sum = 0

    def add(self, cells: Cells) -> None:
        columns = (
            without_trailing_zeros(cells[index]) if column.type == "decimal" else cells[index]
            for index, column in self._columns
        )
        rows = map(str.encode, map("\0".join, zip(*columns, strict=True)))
        digests = int.from_bytes(b"".join(map(_digest, map(hashlib.blake2s, rows))))
        self._sum = (self._sum + digests) % _MODULUS

    def result(self) -> str:
        return hashlib.sha256(json.dumps([*self._shape, self._sum]).encode()).hexdigest()
