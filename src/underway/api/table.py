"""How a data file is read into a table."""

from typing import Annotated, Literal

from msgspec import Meta

from underway.api.meta import Part

ColumnType = Literal["text", "integer", "decimal"]


class TableSettings(Part, frozen=True, kw_only=True):
    columns: Annotated[
        dict[str, ColumnType], Meta(description="The columns' types. One that is not named is text.")
    ] = {}
    key: Annotated[tuple[str, ...], Meta(description="The columns that tell the rows apart.")] = ()
