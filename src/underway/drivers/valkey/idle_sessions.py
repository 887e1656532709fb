"""This module closes sessions between their commands."""

from collections.abc import Sequence

from underway.drivers.valkey.connection import Client, require
from underway.drivers.valkey.launch import FOLLOWER_PREFIX, OPERATOR_USER

_BUSY_FLAGS = frozenset("bxd")
"""Such a session is blocked, or in a transaction."""
_BUSY_COUNTS = "qbuf", "argv-mem", "obl", "oll", "watch"


async def close_idle(client: Client, hosts: Sequence[str]) -> int:
    require(replies := await client.send([("CLIENT", "LIST")]))
    sessions = (dict(pair.partition("=")[::2] for pair in line.split()) for line in replies[0].splitlines())
    theirs = [
        each
        for each in sessions
        if each["addr"].rpartition(":")[0].strip("[]") in hosts
        and each["user"] != OPERATOR_USER
        and not each["user"].startswith(FOLLOWER_PREFIX)
    ]
    idle = [
        each["id"]
        for each in theirs
        if _BUSY_FLAGS.isdisjoint(each["flags"]) and all(each.get(name, "0") == "0" for name in _BUSY_COUNTS)
    ]
    if idle:
        require(await client.send([("CLIENT", "KILL", "ID", each) for each in idle]))
    return len(theirs) - len(idle)
