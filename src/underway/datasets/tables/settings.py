"""This module finds what is wrong with a table's settings, whatever the file."""

from collections.abc import Iterator

from underway.api.table import TableSettings
from underway.datasets.tables.impl.names import loose
from underway.datasets.tables.impl.problems import shown


def settings_problems(settings: TableSettings) -> Iterator[str]:
    """Yield the problems, each of which starts with the name of its field."""
    if settings.encoding != "auto":
        try:
            b"a ".decode(settings.encoding, "ignore")
        except (LookupError, ValueError):
            yield f"encoding: {shown(settings.encoding)} is unknown. Try utf-8, windows-1252 or the like"
    for field, names in (("columns", settings.columns), ("key", settings.key)):
        if len(set(map(loose, names))) < len(names):
            yield f"{field}: names a column twice: {', '.join(map(shown, names))}"
    numbers = {loose(name) for name, type_ in settings.columns.items() if type_ != "text"}
    for name in settings.optional:
        if loose(name) in map(loose, settings.key):
            yield f"optional: {shown(name)} is a part of the key, which every row needs"
        elif loose(name) not in numbers:
            yield f"optional: {shown(name)} is no integer or decimal in columns. Text may always be empty"
