"""This module holds the operations on an engine's datasets.

Parsers and clients are imported on first use, since the agent only reads marks.
"""

import asyncio
import logging
from collections.abc import Iterable
from contextlib import AbstractContextManager
from dataclasses import astuple
from pathlib import Path

from underway.api import TableSettings
from underway.core import Refused, Unavailable
from underway.datasets.loading.types import Destination
from underway.drivers import capabilities_of
from underway.drivers.capabilities import Endpoint, Loaded, Store

_LOAD_ANSWER_S = 30
_READ_ANSWER_S = 2
_READ_S = 5

_log = logging.getLogger("loader")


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

    try:
        async with asyncio.timeout(_READ_S):
            return await asyncio.to_thread(read)
    except TimeoutError as error:
        raise Unavailable(f"the engine did not say within {_READ_S} s what is loaded") from error


def _connected(destination: Destination, answer_s: int) -> AbstractContextManager[Store]:
    if (loader := capabilities_of(destination.driver).loader) is None:
        raise Refused(f"the {destination.driver} driver has no built-in loader")
    return loader(Endpoint(*astuple(destination)[1:]), answer_s)
