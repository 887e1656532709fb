"""This module reads how much an engine is used, for the metrics."""

import re

from underway.drivers.state import Usage
from underway.drivers.valkey.connection import Client, require

_COUNTS = re.compile(r"^(\w+):(\d+)\r$", re.MULTILINE)
_KEYS = re.compile(r"^db\d+:keys=(\d+)", re.MULTILINE)


async def usage_of(client: Client) -> Usage:
    require(replies := await client.send([("INFO", "clients", "memory", "persistence", "stats", "keyspace")]))
    counts = {name: int(value) for name, value in _COUNTS.findall(replies[0])}
    return Usage(
        connections=counts.get("connected_clients"),
        max_connections=counts.get("maxclients"),
        rejected_connections=counts.get("rejected_connections"),
        max_memory=counts.get("maxmemory") or None,
        size=counts.get("aof_current_size"),
        commands=counts.get("total_commands_processed"),
        keys=sum(map(int, _KEYS.findall(replies[0]))),
        hits=counts.get("keyspace_hits"),
        misses=counts.get("keyspace_misses"),
        evicted_keys=counts.get("evicted_keys"),
        expired_keys=counts.get("expired_keys"),
    )
