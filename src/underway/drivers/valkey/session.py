"""This module sets postures and reads state with Valkey's commands.

Valkey counts any replica towards `min-replicas-to-write`, so each follower has a user of its own and
only the wanted ones exist.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from underway.api import EngineSettings
from underway.core import Refused
from underway.core.web import split_address
from underway.drivers.interface import Login
from underway.drivers.state import EngineState, Obstacle, Posture, Stamp, Vitals
from underway.drivers.valkey.client_memory import bound_clients, unbound_clients
from underway.drivers.valkey.connection import Command, Line, require
from underway.drivers.valkey.launch import (
    APPLICATION_USER,
    FOLLOWER_PREFIX,
    NOBODY,
    OUT_OF_REACH,
    PING_PERIOD_S,
)
from underway.drivers.valkey.log_repair import LogRepair
from underway.drivers.valkey.login import login_commands, login_obstacle, password_rule
from underway.drivers.valkey.marks import STAMP
from underway.drivers.valkey.memory import MemoryDefault
from underway.drivers.valkey.obstacles import MemoryWatch, storage_obstacle
from underway.drivers.valkey.progress import Progress
from underway.drivers.valkey.reading import BARRED, NEVER_S, READ, Reading
from underway.drivers.valkey.storing import Storing

_FOR_GOOD_MS = 100 * 365 * 86_400_000
_LAZY_FREEING = ("lazyfree-lazy-expire", "lazyfree-lazy-eviction")
"""Valkey has these on. Without them, Redis stops every client while it frees the rows of a cut load."""


class ValkeySession:
    def __init__(self, line: Line, lifeline: Line, progress: Progress, replication_password: str) -> None:
        """Nothing is ever sent on `lifeline`. That connection is there to break when the engine ends."""
        self._line = line
        self._lifeline = lifeline
        self._progress = progress
        self._follower_rules = (
            *("on", password_rule(replication_password)),
            # Withhold SYNC, which a follower tries if PSYNC is refused: it links with no history, for good.
            *("+psync", "+replconf", "+ping"),
        )
        self._last: Reading | None = None
        self._settings: EngineSettings | None = None
        self._login: Login | None = None
        self._memory_default: MemoryDefault | None = None
        self._memory_watch = MemoryWatch()
        self._repair = LogRepair()
        self._storing = Storing()

    async def state(self) -> EngineState:
        reading = await self._read([])
        storage = await self._storage_obstacle(reading)
        if chores := self._chores(reading, storage):
            # One that is refused shows in the reading, and is tried again.
            await self._line.send(chores)
            reading = await self._read([])
        self._progress.advance(reading)
        return self._state(reading, storage)

    async def apply_posture(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        reading = self._last or await self._read([])
        present = reading.state.posture
        commands: list[Command] = []
        if posture.mode in ("open", "fenced"):
            commands += self._admit(present, posture) + _as_source(present, posture)
        else:
            await self._progress.close()
            commands += _as_standby(present, posture) + self._admit(present, posture)
        if (present.mode, posture.mode) == ("open", "fenced"):
            commands += bound_clients(reading, self._settings)
        elif present.mode == "fenced" and posture.mode != "fenced":
            commands += unbound_clients(self._settings)
        return await self._run(commands)

    async def prepare(self) -> None:
        """Do nothing, since Valkey's fence and promotion take no time."""

    async def configure(self, settings: EngineSettings) -> None:
        """Apply the defaults that need no restart. The user's settings are all part of the launch."""
        self._settings, self._memory_default = settings, MemoryDefault(settings)
        lazy = [("CONFIG", "SET", name, "yes") for name in _LAZY_FREEING if name not in settings.config]
        await self._read([*lazy, *self._memory_default.commands(await self._read([]))])

    async def keep_login(self, login: Login) -> None:
        self._login = login
        await self._read(login_commands(login, await self._read([])))

    async def stamp(self, stamp: Stamp) -> EngineState:
        if not stamp.identity.isalnum():
            raise Refused("a data set's identity must consist of letters and digits")
        load = STAMP.write(f"{stamp.identity} {stamp.epoch}")
        try:
            return await self._run([load])
        except Refused as error:
            if "OOM" not in str(error):
                raise
        # A full engine must still be able to become the active. The same batch puts the limit back.
        require(replies := await self._line.send([("CONFIG", "GET", "maxmemory")]))
        return await self._run([("CONFIG", "SET", "maxmemory", 0), load, ("CONFIG", "SET", *replies[0])])

    async def vitals(self) -> Vitals:
        info = (await self._read([])).info
        # An engine that evicts is meant to be full.
        limit = int(info["maxmemory"]) if info["maxmemory_policy"] == "noeviction" else 0
        return Vitals(
            memory_used=int(info["used_memory"]),
            memory_limit=limit or None,
            storage_failing="err" in (info["aof_last_write_status"], info["aof_last_bgrewrite_status"]),
            followers=int(info["connected_slaves"]),
            warnings=self._memory_default.warnings(int(info["maxmemory"])) if self._memory_default else (),
        )

    async def broken(self) -> None:
        await self._lifeline.ended()

    async def close(self) -> None:
        await self._line.close()
        await self._lifeline.close()
        await self._progress.close()

    def _admit(self, present: Posture, wanted: Posture) -> list[Command]:
        """Give just the wanted followers a user each. Deleting a user also ends its connections."""
        gone = [FOLLOWER_PREFIX + name for name in present.followers if name not in wanted.followers]
        new = [FOLLOWER_PREFIX + name for name in wanted.followers if name not in present.followers]
        commands: list[Command] = [("ACL", "DELUSER", user) for user in gone]
        return commands + [("ACL", "SETUSER", user, *self._follower_rules) for user in new]

    def _chores(self, reading: Reading, storage: Obstacle | None) -> list[Command]:
        commands = login_commands(self._login, reading)
        if self._memory_default:
            commands += self._memory_default.commands(reading)
        # A rewrite begins with a fork, which would lengthen a switchover's pause.
        if not (storage or reading.state.loading or reading.state.posture.mode == "fenced"):
            commands += self._repair.commands(reading)
        return commands

    async def _run(self, commands: Sequence[Command]) -> EngineState:
        reading = await self._read(commands)
        return self._state(reading, await self._storage_obstacle(reading))

    async def _read(self, after: Sequence[Command]) -> Reading:
        self._last = None
        replies = await self._line.send([*after, *READ])
        require(replies[: len(after)])
        reading = Reading.of(*replies[len(after) :])
        self._last = reading
        return reading

    async def _storage_obstacle(self, reading: Reading) -> Obstacle | None:
        return storage_obstacle(*await self._line.send([("PING",)])) if reading.storage_errs else None

    def _state(self, reading: Reading, storage: Obstacle | None) -> EngineState:
        state, memory = reading.state, self._memory_watch.obstacle(reading)
        return replace(
            state,
            durable=state.durable and not storage and not self._repair.owed(reading),
            stored=self._storing.stored(reading),
            obstacle=storage or memory or login_obstacle(self._login, reading),
        )


def _as_source(present: Posture, posture: Posture) -> list[Command]:
    if posture.mode == "fenced":
        # The pause is the fence, and also stops expiry and eviction. The guard would refuse the writes that
        # are to wait. A ping to the follower would move the position after it was read, and cost a full copy.
        fence: list[Command] = [
            ("CLIENT", "PAUSE", _FOR_GOOD_MS, "WRITE"),
            ("CONFIG", "SET", "min-replicas-to-write", 0, "repl-ping-replica-period", NEVER_S),
        ]
        return fence if present.mode in ("open", "fenced") else []
    return [
        (
            "CONFIG",
            "SET",
            "min-replicas-to-write",
            BARRED if posture.barred else int(posture.guarded),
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
