"""This module limits what clients can send to a fenced engine.

Valkey goes on reading from a paused client, and counts that as used memory. A bulk load would have the
engine killed, or have all of its data evicted if the fence is lifted. Past the bound, Valkey closes the
client that holds the most, none of whose waiting commands has been applied.
"""

from underway.api import EngineSettings
from underway.drivers.valkey.connection import Command
from underway.drivers.valkey.reading import Reading

_SETTING = "maxmemory-clients"
_SHARE = 0.1
_WITHOUT_MAXMEMORY = 256 * 2**20


def bound_clients(reading: Reading, settings: EngineSettings | None) -> list[Command]:
    """Set the limit above what clients hold already, so that only a client that goes on sending is closed."""
    if settings is None or _SETTING in settings.config:
        return []
    room = int(int(reading.info["maxmemory"]) * _SHARE) or _WITHOUT_MAXMEMORY
    return [("CONFIG", "SET", _SETTING, int(reading.info["mem_clients_normal"]) + room)]


def unbound_clients(settings: EngineSettings | None) -> list[Command]:
    return [("CONFIG", "SET", _SETTING, 0)] if settings and _SETTING not in settings.config else []
