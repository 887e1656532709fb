"""Postures and state, in Valkey's commands.

Valkey counts any replica towards `min-replicas-to-write`, so each follower has a user of its own and
only the wanted ones exist. The stamp is a function library: it is saved and replicated with the
data, but is no key, so applications neither see it nor flush it.
"""

import hashlib
import re
from collections.abc import Sequence
from typing import Any

from underway.api import EngineSettings
from underway.core import Refused, Unavailable
from underway.drivers.interface import Login
from underway.drivers.state import EngineState, Posture, Stamp, Vitals
from underway.drivers.valkey.connection import Command, Line, require
from underway.drivers.valkey.launch import (
    APPLICATION_USER,
    FOLLOWER_PREFIX,
    NOBODY,
    OUT_OF_REACH,
    PING_PERIOD_S,
)
from underway.web import join_address, split_address

_READ: list[Command] = [
    ("INFO", "server", "persistence", "stats", "replication", "keyspace"),
    ("CONFIG", "GET", "min-replicas-to-write"),
    ("ACL", "USERS"),
    ("FCALL_RO", "underway_stamp", 0),
]
_FIELDS = re.compile(
    r"^(run_id|role|loading|async_loading|sync_full|min_slaves_good_slaves|db\d+|aof_rewrite_\w+"
    r"|master_(?:host|port|link_status|last_io_seconds_ago|sync_in_progress|replid|repl_offset)):(.*?)\r$",
    re.MULTILINE,
)
_STAMP = """#!lua name=underway
redis.register_function{{function_name='underway_stamp', callback=function() return '{text}' end,
  flags={{'no-writes', 'allow-stale', 'allow-oom'}}}}"""

_BARRED = OUT_OF_REACH - 1
_PAUSE_MS = 10_000
_NEVER_S = 2**31 - 1


class ValkeySession:
    def __init__(self, line: Line, lifeline: Line, replication_password: str) -> None:
        """Nothing is ever said on `lifeline`. It is there to be broken by the engine's end."""
        self._line = line
        self._lifeline = lifeline
        self._follower_rules = (
            *("on", f"#{hashlib.sha256(replication_password.encode()).hexdigest()}"),
            # Not SYNC, which a follower tries when PSYNC is turned away. It links with no history, for good.
            *("+psync", "+replconf", "+ping"),
        )
        self._last: Posture | None = None

    async def state(self) -> EngineState:
        return await self._run([])

    async def assume(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        present = self._last or (await self.state()).posture
        commands: list[Command] = []
        if posture.mode in ("open", "fenced"):
            commands += self._admit(present, posture) + _as_source(posture)
        else:
            commands += _as_standby(present, posture) + self._admit(present, posture)
        return await self._run(commands)

    async def prepare(self) -> None:
        """Its fence and its promotion take no time."""

    async def configure(self, settings: EngineSettings) -> None:
        """Every setting is part of its launch."""

    async def keep_login(self, login: Login) -> None:
        """The engine takes the login when it starts."""

    async def stamp(self, stamp: Stamp) -> EngineState:
        if not stamp.identity.isalnum():
            raise Refused("a data set's identity must consist of letters and digits")
        load: Command = ("FUNCTION", "LOAD", "REPLACE", _STAMP.format(text=f"{stamp.identity} {stamp.epoch}"))
        try:
            return await self._run([load])
        except Refused as error:
            if "OOM" not in str(error):
                raise
        # A full engine must still be able to become the active. One batch, so that the limit is put back.
        require(replies := await self._line.send([("CONFIG", "GET", "maxmemory")]))
        return await self._run([("CONFIG", "SET", "maxmemory", 0), load, ("CONFIG", "SET", *replies[0])])

    async def vitals(self) -> Vitals:
        require(replies := await self._line.send([("INFO", "memory", "persistence", "replication")]))
        info = dict(line.split(":", 1) for line in replies[0].splitlines() if ":" in line)
        # An engine that evicts is meant to be full.
        limit = int(info["maxmemory"]) if info["maxmemory_policy"] == "noeviction" else 0
        return Vitals(
            memory_used=int(info["used_memory"]),
            memory_limit=limit or None,
            storage_failing="err" in (info["aof_last_write_status"], info["aof_last_bgrewrite_status"]),
            followers=int(info["connected_slaves"]),
        )

    async def broken(self) -> None:
        await self._lifeline.ended()

    async def close(self) -> None:
        await self._line.close()
        await self._lifeline.close()

    def _admit(self, present: Posture, wanted: Posture) -> list[Command]:
        """Deleting a user also ends its connections."""
        gone = [FOLLOWER_PREFIX + name for name in present.followers if name not in wanted.followers]
        new = [FOLLOWER_PREFIX + name for name in wanted.followers if name not in present.followers]
        commands: list[Command] = [("ACL", "DELUSER", user) for user in gone]
        return commands + [("ACL", "SETUSER", user, *self._follower_rules) for user in new]

    async def _run(self, commands: Sequence[Command]) -> EngineState:
        self._last = None
        replies = await self._line.send([*commands, *_READ])
        require(replies[: len(commands)])
        state = _state(*replies[len(commands) :])
        self._last = state.posture
        return state


def _as_source(posture: Posture) -> list[Command]:
    if posture.mode == "fenced":
        # The pause stops expiry and eviction but ends by itself, so the setting is the lasting fence.
        # A ping to the follower would move the position after it was read, and cost a full copy.
        return [
            ("CLIENT", "PAUSE", _PAUSE_MS, "WRITE"),
            ("CONFIG", "SET", "min-replicas-to-write", OUT_OF_REACH, "repl-ping-replica-period", _NEVER_S),
        ]
    return [
        (
            "CONFIG",
            "SET",
            "min-replicas-to-write",
            _BARRED if posture.barred else int(posture.guarded),
            "repl-ping-replica-period",
            PING_PERIOD_S,
        ),
        ("REPLICAOF", "NO", "ONE"),
        ("CLIENT", "UNPAUSE"),
    ]


def _as_standby(present: Posture, posture: Posture) -> list[Command]:
    commands: list[Command] = [
        ("CONFIG", "SET", "min-replicas-to-write", OUT_OF_REACH),
        ("REPLICAOF", *(split_address(posture.source) if posture.source else NOBODY)),
    ]
    if present.mode in ("open", "fenced"):
        # Clients that no router has cut would otherwise stay here, and get errors for ever.
        commands += [("CLIENT", "KILL", "USER", APPLICATION_USER), ("CLIENT", "UNPAUSE")]
    return commands


def _state(text: Any, setting: Any, users: Any, stamp: Any) -> EngineState:
    if busy := next((reply for reply in (text, setting, users) if isinstance(reply, Refused)), None):
        raise Unavailable(str(busy))
    info = dict(_FIELDS.findall(text))
    loading = "1" in (info["loading"], info["async_loading"])
    if isinstance(stamp, Refused) and not loading and "Function not found" not in str(stamp):
        raise Unavailable(f"cannot read the stamp: {stamp}")
    found = re.fullmatch(r"(\w+) (\d+)", stamp) if isinstance(stamp, str) else None
    return EngineState(
        incarnation=info["run_id"],
        posture=_posture(info, int(setting[1]), users),
        history=info["master_replid"],
        position=int(info["master_repl_offset"]),
        stamp=Stamp(found[1], int(found[2])) if found else None,
        blank=not found and not any(field.startswith("db") for field in info),
        loading=loading,
        linked=info.get("master_link_status") == "up",
        source_quiet=int(info.get("master_last_io_seconds_ago", 0)) > PING_PERIOD_S,
        copying=info.get("master_sync_in_progress") == "1",
        followed=int(info.get("min_slaves_good_slaves", 0)) > 0,
        # After a full copy the data reaches the volume only with the first rewrite of the log.
        durable=info["aof_rewrite_in_progress"] == info["aof_rewrite_scheduled"] == "0",
        copies_served=int(info["sync_full"]),
    )


def _posture(info: dict[str, str], required_replicas: int, users: list[str]) -> Posture:
    followers = tuple(
        sorted(user.removeprefix(FOLLOWER_PREFIX) for user in users if user.startswith(FOLLOWER_PREFIX))
    )
    if info["role"] == "master":
        if required_replicas == _BARRED:
            return Posture("open", followers=followers, guarded=True, barred=True)
        if required_replicas > 1:
            return Posture("fenced", followers=followers)
        return Posture("open", followers=followers, guarded=required_replicas == 1)
    source = info["master_host"], int(info["master_port"])
    if source == NOBODY:
        return Posture("closed", followers=followers)
    return Posture("following", join_address(*source), followers)
