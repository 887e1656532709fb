"""Versioned reference data, which is loaded into the active engine."""

from collections.abc import Iterator, Mapping
from typing import Annotated, Any

from msgspec import Meta

from underway.api.table import TableSettings


class Dataset(TableSettings, frozen=True, kw_only=True):
    """One set of reference data."""

    name: Annotated[str, Meta(description="Such as pricing or tax.")]
    version: Annotated[str, Meta(description="It is loaded whenever this changes.")]


Datasets = Annotated[tuple[Dataset, ...], Meta(description="Reference data to load into the active engine.")]


def dataset_problems(entry: Mapping[str, Any]) -> Iterator[str]:
    """What the schema cannot see in a sub-domain's values. Each starts with its field's path."""
    names = [each["name"] for each in entry.get("datasets") or ()]
    for index, name in enumerate(names):
        if name in names[:index]:
            yield f"datasets[{index}].name: {name!r} is given twice"
