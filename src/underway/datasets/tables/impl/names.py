"""This module matches column names, however a header spells them."""

import re
import unicodedata
from collections.abc import Sequence

from underway.api.table import MAX_COLUMN_NAME_BYTES, MAX_COLUMNS, TableSettings
from underway.datasets.tables.impl.problems import problem, shown
from underway.datasets.tables.impl.source import Source
from underway.drivers.capabilities import Column


def plain(name: str) -> str:
    """Return the name in snake case, so that `Unit Price` becomes unit_price."""
    return re.sub(r"[\s-]+", "_", unicodedata.normalize("NFC", name).strip().lower())


def loose(name: str) -> str:
    """Return the form that `Unit Price`, `unitPrice` and `unit_price` have in common."""
    return plain(name).replace("_", "")


def uncommented(name: str) -> str:
    """Drop a leading `#`, since some programs write the header as a comment: `# region,name`."""
    return re.sub(r"^#\s*(?=[^\W\d]\w*$)", "", name)


def declared(settings: TableSettings) -> dict[str, str]:
    """Return the names that the settings use, by their loose form."""
    return {loose(name): plain(name) for name in (*settings.key, *settings.columns)}


def columns_of(source: Source, settings: TableSettings) -> tuple[tuple[Column, ...], tuple[int, ...]]:
    """Return the columns, and the indexes of those that make up the key."""
    _check(source)
    found, wanted = [loose(name) for name in source.names], declared(settings)
    if missing := [name for form, name in wanted.items() if form not in found]:
        raise problem(
            f"there is no column {shown(missing[0])}. The file has {_listed(source.names)}",
            source.header_line,
        )
    types = {loose(name): type_ for name, type_ in settings.columns.items()}
    optional = set(map(loose, settings.optional))
    columns = tuple(
        Column(wanted.get(form) or plain(name), types.get(form, "text"), form in optional)
        for name, form in zip(source.names, found, strict=True)
    )
    return columns, tuple(found.index(loose(name)) for name in settings.key)


def _check(source: Source) -> None:
    line, seen = source.header_line, set()
    if len(source.names) > MAX_COLUMNS:
        raise problem(f"{len(source.names):,} columns are more than the limit of {MAX_COLUMNS}", line)
    for column, name in enumerate(source.names, 1 + source.skipped_columns):
        if not name:
            raise problem("the column has no name. Name it, or remove it", line, column)
        if len(plain(name).encode()) > MAX_COLUMN_NAME_BYTES:
            raise problem(
                f"the name {shown(name)} is longer than {MAX_COLUMN_NAME_BYTES} bytes", line, column
            )
        if loose(name) in seen:
            raise problem(f"{shown(name)} is the name of an earlier column too. Rename one", line, column)
        seen.add(loose(name))


def _listed(names: Sequence[str]) -> str:
    return ", ".join(map(shown, names[:12])) + (" and more" if len(names) > 12 else "")
