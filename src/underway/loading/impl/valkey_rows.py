"""Rows as the fields of a hash: the key, and the row as a JSON object."""

from __future__ import annotations

import json
from collections.abc import Iterable, Sequence
from itertools import chain
from typing import TYPE_CHECKING

from underway.core import Refused

if TYPE_CHECKING:
    from underway.tables import Cells, Table

MARK_FIELD = "@dataset"

_json_text = json.JSONEncoder(ensure_ascii=False).encode


def hset(key: str, table: Table, cells: Cells, rows_before: int) -> bytes:
    """The command, packed here because the client's packing would take longer than all else."""
    fields = _fields(table, cells, rows_before)
    if MARK_FIELD in fields:
        raise Refused(f"a row has the key {MARK_FIELD}, which is kept for the dataset's version")
    names, values = list(map(str.encode, fields)), list(map(str.encode, _objects(table, cells)))
    words = chain.from_iterable(zip(map(len, names), names, map(len, values), values, strict=True))
    head = b"*%d\r\n$4\r\nHSET\r\n$%d\r\n%b\r\n" % (2 + 2 * len(names), len(key.encode()), key.encode())
    return head + b"$%d\r\n%b\r\n" * (2 * len(names)) % tuple(words)


def _fields(table: Table, cells: Cells, rows_before: int) -> Sequence[str]:
    if not table.key:
        return [str(rows_before + row + 1) for row in range(len(cells[0]))]
    if len(table.key) == 1:
        return cells[table.key[0]]
    return list(map(":".join, zip(*(_key_parts(cells[index]) for index in table.key), strict=True)))


def _key_parts(column: Sequence[str]) -> Sequence[str]:
    text = "".join(column)
    if ":" not in text and "\\" not in text:
        return column
    return [cell.replace("\\", "\\\\").replace(":", "\\:") for cell in column]


def _objects(table: Table, cells: Cells) -> Iterable[str]:
    members = (
        _json_text(column.name).replace("%", "%%") + (":%s" if column.type == "integer" else ':"%s"')
        for column in table.columns
    )
    template = "{" + ",".join(members) + "}"
    return map(template.__mod__, zip(*map(_escaped, cells), strict=True))


def _escaped(column: Sequence[str]) -> Sequence[str]:
    text = "".join(column)
    return column if len(_json_text(text)) == len(text) + 2 else [_json_text(cell)[1:-1] for cell in column]
