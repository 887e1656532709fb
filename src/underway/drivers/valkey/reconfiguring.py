"""This module gives a running engine its settings, all of them or none."""

import re
from collections.abc import Mapping
from itertools import chain

from underway.api import EngineSettings
from underway.core import Refused
from underway.drivers.interface import no_such_settings
from underway.drivers.valkey.connection import Client, require
from underway.drivers.valkey.launch import live_config
from underway.drivers.valkey.memory import MemoryDefault
from underway.drivers.valkey.settings import CLIENT_LIMIT, OWN_DEFAULTS, SERVER_DEFAULTS, with_defaults

_CULPRIT = re.compile(r"argument '([^']+)'\) - (.*)")
_MOST_CLIENTS = re.compile(r"number of clients, try with (\d+)")
_CLIENTS_TRIED = 2**20
"""A server finds its limit by counting down from `maxclients`, and answers nobody meanwhile."""


async def reconfigure(client: Client, settings: EngineSettings, fenced: bool) -> None:
    """Set the user's settings, and the known defaults of the others.

    A process starts with the settings that its pod was made with, which may since have changed or gone.
    """
    config = live_config(settings.config)
    defaults = MemoryDefault(settings).among(SERVER_DEFAULTS | OWN_DEFAULTS)
    if fenced:
        # The fence has a limit of its own, and takes that away when it ends.
        del defaults[CLIENT_LIMIT]
    wanted = with_defaults(config, defaults)
    if wanted["maxclients"].isdecimal():
        wanted["maxclients"] = str(min(int(wanted["maxclients"]), _CLIENTS_TRIED))
    require(replies := await client.send([("CONFIG", "GET", *wanted)]))
    present = dict(zip(replies[0][::2], replies[0][1::2], strict=True))
    if unknown := config.keys() - present.keys():
        raise no_such_settings(unknown)
    await _set(client, {name: value for name, value in wanted.items() if present.get(name, value) != value})


async def _set(client: Client, changes: Mapping[str, str]) -> None:
    refusal = await _try(client, changes)
    # A server that starts with too few file descriptors for its clients makes do with fewer clients too.
    if refusal and (most := _MOST_CLIENTS.search(refusal)):
        refusal = await _try(client, {**changes, "maxclients": most[1]})
    if refusal:
        name, why = found.groups() if (found := _CULPRIT.search(refusal)) else (None, refusal)
        raise Refused(f"config.{name}: the engine refuses this value: {why}" if name else f"config: {why}")


async def _try(client: Client, changes: Mapping[str, str]) -> str | None:
    """Return why the engine refuses. It undoes the whole of a CONFIG SET if any part fails."""
    if not changes:
        return None
    (reply,) = await client.send([("CONFIG", "SET", *chain.from_iterable(changes.items()))])
    return str(reply) if isinstance(reply, Refused) else None
