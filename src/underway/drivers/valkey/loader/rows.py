"""This module encodes each row as a field of a hash: the row's key, with the row as a JSON object."""

import json
from collections.abc import Iterable, Sequence
from itertools import repeat

from underway.core import Refused
from underway.drivers.capabilities import Cells, Table

MARK_FIELD = "@dataset"

_json_text = json.JSONEncoder(ensure_ascii=False).encode


def hset(key: str, table: Table, cells: Cells, rows_before: int) -> bytes:
    """Pack the HSET command here, because the client library's packing would take longer than all else."""
    fields = _fields(table, cells, rows_before)
    if MARK_FIELD in fields:
        raise Refused(f"a row has the key {MARK_FIELD}, which is kept for the dataset's version")
    words = ["HSET", key, *repeat("", 2 * len(fields))]
    words[2::2], words[3::2] = fields, _objects(table, cells)
    lengths = list(map(len, words if "".join(words).isascii() else map(str.encode, words)))
    heads = {length: f"${length}" for length in set(lengths)}
    lines = [f"*{len(words)}", *repeat("", 2 * len(words) + 1)]
    lines[1:-1:2], lines[2::2] = map(heads.__getitem__, lengths), words
    return "\r\n".join(lines).encode()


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
    parts: list[Iterable[str]] = []
    before = "{"
    for column, values in zip(table.columns, cells, strict=True):
        quote = "" if column.type == "integer" or column.optional else '"'
        parts.append(repeat(f"{before}{_json_text(column.name)}:{quote}"))
        if column.optional:
            form = "{}" if column.type == "integer" else '"{}"'
            parts.append([form.format(value) if value else "null" for value in values])
        else:
            parts.append(_escaped(values) if column.type == "text" else values)
        before = f"{quote},"
    return map("".join, zip(*parts, repeat(before[:-1] + "}"), strict=False))


def _escaped(column: Sequence[str]) -> Sequence[str]:
    text = "".join(column)
    return column if len(_json_text(text)) == len(text) + 2 else [_json_text(cell)[1:-1] for cell in column]
