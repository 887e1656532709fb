"""This module holds the operations on an engine's datasets.

Parsers and clients are imported on first use, since the agent only reads marks.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path

from underway.api import TableSettings
from underway.core import Refused, time_limit
from underway.drivers import capabilities_of
from underway.drivers.capabilities import Endpoint, Loaded, Store

_LOAD_ANSWER_S = 30
_READ_ANSWER_S = 2
_READ_S = 5

_log = logging.getLogger("loader")


@dataclass(frozen=True, kw_only=True)
class Destination(Endpoint):
    """A destination is an engine's endpoint, with the name of the driver whose loader writes there."""

    driver: str


def load(destination: Destination, name: str, version: str, file: Path, settings: TableSettings) -> Loaded:
    """Make the file the dataset's content. The call blocks, and may be cut and run again at any point.

    Raises:
        Refused: A retry cannot mend the failure. The old data stays.
        Unavailable: A retry may mend it. Either the old data stays, or all of the new is there.
    """
    from underway.datasets.tables import open_table

    table = open_table(file, settings)
    for note in table.notes:
        _log.info("%s: %s", file.name, note)
    with _connected(destination, _LOAD_ANSWER_S) as store:
        ledger = store.ledger(name)
        if ledger.remembers(version):
            summary = table.read()
            loaded = Loaded(version, summary.checksum, summary.rows)
            ledger.check(name, loaded)
            if ledger.present == loaded:
                if not store.is_edited(name, loaded):
                    return loaded
                _log.warning("the rows of %s were edited in the engine, and are loaded again", name)
        summary = store.stage(name, table)
        loaded = Loaded(version, summary.checksum, summary.rows)
        store.publish(name, table, loaded)
        return loaded


def mark_loaded(destination: Destination, name: str, loaded: Loaded) -> None:
    """Record what a user's own loader has loaded. The call blocks."""
    with _connected(destination, _LOAD_ANSWER_S) as store:
        store.mark(name, loaded)


async def read_loaded(destination: Destination, names: Iterable[str]) -> dict[str, Loaded]:
    """Return what the engine itself says is loaded. A dataset that is absent or was edited is left out.

    Raises:
        Unavailable: The engine does not answer. That also happens while a load of one of `names` is being
            committed, so ask for each dataset on its own.
    """

    def read() -> dict[str, Loaded]:
        with _connected(destination, _READ_ANSWER_S) as store:
            marks = store.marks(list(names))
            return {name: mark for name, mark in marks.items() if not store.is_edited(name, mark)}

    async with time_limit(_READ_S, f"the engine did not say within {_READ_S} s what is loaded"):
        return await asyncio.to_thread(read)


def _connected(destination: Destination, answer_s: int) -> AbstractContextManager[Store]:
    if (loader := capabilities_of(destination.driver).loader) is None:
        raise Refused(f"the {destination.driver} driver has no built-in loader")
    return loader(destination, answer_s)
