"""This module defines the settings by which a data file is read into a table."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part

MAX_COLUMNS = 256
MAX_KEY_COLUMNS = 8
MAX_COLUMN_NAME_BYTES = 63
MAX_HEADER_LINE = 100

ColumnType = Literal["text", "integer", "decimal"]
DecimalMark = Literal["auto", "point", "comma"]
Delimiter = Literal["auto", "comma", "semicolon", "tab", "pipe"]


class TableSettings(Part, frozen=True, kw_only=True):
    columns: Annotated[
        dict[str, ColumnType],
        Meta(description="The columns' types. One that is not named is text.", max_length=MAX_COLUMNS),
    ] = {}
    key: Annotated[
        tuple[Annotated[str, Meta(min_length=1, max_length=MAX_COLUMN_NAME_BYTES)], ...],
        Meta(description="The columns that tell the rows apart.", max_length=MAX_KEY_COLUMNS),
    ] = ()
    optional: Annotated[
        tuple[Annotated[str, Meta(min_length=1, max_length=MAX_COLUMN_NAME_BYTES)], ...],
        Meta(
            description="The columns of numbers that may have gaps, which load as null.",
            max_length=MAX_COLUMNS,
        ),
    ] = ()
    encoding: Annotated[
        str,
        Meta(
            description="Such as windows-1252, for a file that is not UTF-8 and has no byte-order mark.",
            pattern=r"^[A-Za-z0-9][-A-Za-z0-9_]*$",
            max_length=32,
        ),
    ] = "auto"
    delimiter: Annotated[
        Delimiter, Meta(description="What separates the cells, for a file that leaves it in doubt.")
    ] = "auto"
    decimal_mark: Annotated[
        DecimalMark, Meta(description="Settles whether 1,234 is about one or over a thousand.")
    ] = "auto"
    header_line: Annotated[
        int,
        Meta(
            description="The line with the columns' names, for a file that leaves it in doubt; 0 to find it.",
            ge=0,
            le=MAX_HEADER_LINE,
        ),
    ] = 0
