"""This module sets postures and reads state with Valkey's commands.

Valkey counts any replica towards `min-replicas-to-write`, so each follower has a user of its own and
only the wanted ones exist.
"""

from collections.abc import Sequence

from msgspec.structs import replace

from underway.api import EngineSettings
from underway.core import Refused, split_address
from underway.drivers.accounts import Accounts
from underway.drivers.state import EngineState, Obstacle, Posture, Stamp, Vitals
from underway.drivers.valkey.barrier import ALONE, SEALED, UNPAIRED
from underway.drivers.valkey.connection import Client, Command, require
from underway.drivers.valkey.formats import has_modules
from underway.drivers.valkey.idle_sessions import close_idle
from underway.drivers.valkey.launch import (
    FOLLOWER_PREFIX,
    NOBODY,
    OPERATOR_USER,
    OUT_OF_REACH,
    PING_PERIOD_S,
)
from underway.drivers.valkey.marks import STAMP
from underway.drivers.valkey.memory import MemoryDefault, MemoryWatch, bound_clients, unbound_clients
from underway.drivers.valkey.progress import Progress
from underway.drivers.valkey.reading import BARRED, NEVER_S, READ, Reading
from underway.drivers.valkey.reconfiguring import reconfigure
from underway.drivers.valkey.settings import LAZY_FREEING
from underway.drivers.valkey.storage import FsyncWatch, LogRepair, storage_obstacle
from underway.drivers.valkey.usage import usage_of
from underway.drivers.valkey.users import Users, clients_users

_FOR_GOOD_MS = 100 * 365 * 86_400_000
_WITH_MODULES = {"propagation-error-behavior": "panic-on-replicas"}
"""A standby that lacks a module would otherwise skip that module's writes, and confirm them."""


class ValkeySession:
    def __init__(
        self, client: Client, lifeline: Client, progress: Progress, users: Users, tls_port: int | None
    ) -> None:
        """Nothing is ever sent on `lifeline`. That connection is there to break when the engine ends.

        An engine with a certificate has a `tls_port`, and follows by TLS where its source has that port.
        """
        self._client = client
        self._lifeline = lifeline
        self._progress = progress
        self._users = users
        self._users_problem = ""
        self._tls_port = tls_port
        self._last: Reading | None = None
        self._settings: EngineSettings | None = None
        self._memory_default: MemoryDefault | None = None
        self._memory_watch = MemoryWatch()
        self._repair = LogRepair()
        self._fsyncs = FsyncWatch()

    async def state(self) -> EngineState:
        reading = await self._keep_users(await self._read([]))
        storage = await self._storage_obstacle(reading)
        if chores := self._chores(reading, storage):
            # One that is refused shows in the reading, and is tried again.
            await self._client.send(chores)
            reading = await self._read([])
        self._progress.advance(reading)
        return self._state(reading, storage)

    async def apply_posture(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        reading = self._last or await self._read([])
        if posture.mode != "closed" and posture.sealed != (SEALED in reading.users):
            reading = await self._read(self._users.sealing(reading, posture.sealed))
            self._users.note_set(reading)
        present = reading.state.posture
        # A mark lets routers release replies, so it is the first thing to go and the last to come.
        marks = {ALONE, UNPAIRED}.intersection(reading.users)
        wanted = marks if posture.mode == "fenced" else _marks(posture)
        commands: list[Command] = [("ACL", "DELUSER", each) for each in marks - wanted]
        if posture.mode in ("open", "fenced"):
            commands += self._admit(present, posture) + _as_source(present, posture)
        else:
            await self._progress.close()
            commands += (
                self._transport(posture) + _as_standby(reading, posture) + self._admit(present, posture)
            )
        if (present.mode, posture.mode) == ("open", "fenced"):
            commands += bound_clients(reading, self._settings)
        elif present.mode == "fenced" and posture.mode != "fenced":
            commands += unbound_clients(self._settings)
        return await self._run([*commands, *(("ACL", "SETUSER", each, "off") for each in wanted - marks)])

    async def prepare(self) -> None:
        """Do nothing, since Valkey's fence and promotion take no time."""

    async def configure(self, settings: EngineSettings) -> None:
        try:
            await reconfigure(self._client, settings, (await self._read([])).state.posture.mode == "fenced")
        except Refused:
            # A failover may open this engine all the same.
            if self._settings is None:
                await self._keep_defaults(settings)
            raise
        await self._keep_defaults(settings)

    async def _keep_defaults(self, settings: EngineSettings) -> None:
        self._settings, self._memory_default = settings, MemoryDefault(settings)
        self._users.want(declared=settings.users)
        reading = await self._read([])
        defaults = LAZY_FREEING | (_WITH_MODULES if has_modules(reading.info) else {})
        unset = [("CONFIG", "SET", *each) for each in defaults.items() if each[0] not in settings.config]
        await self._read([*unset, *self._memory_default.commands(reading)])

    async def keep_accounts(self, accounts: Accounts) -> None:
        self._users.want(accounts=accounts)
        self._progress.log_in = "AUTH", OPERATOR_USER, accounts.own_passwords("operator-password")[0]

    async def reload_certificate(self) -> None:
        # Setting a file again makes the engine read them all.
        require(replies := await self._client.send([("CONFIG", "GET", "tls-cert-file")]))
        require(await self._client.send([("CONFIG", "SET", *replies[0])]))

    async def redial(self) -> None:
        require(await self._client.send([("CLIENT", "KILL", "TYPE", "master")]))

    async def close_idle(self, hosts: Sequence[str]) -> int:
        return await close_idle(self._client, hosts)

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
        require(replies := await self._client.send([("CONFIG", "GET", "maxmemory")]))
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
            usage=await usage_of(self._client),
        )

    async def broken(self) -> None:
        await self._lifeline.ended()

    async def close(self) -> None:
        await self._client.close()
        await self._lifeline.close()
        await self._progress.close()

    def _admit(self, present: Posture, wanted: Posture) -> list[Command]:
        """Give just the wanted followers a user each. Deleting a user also ends its connections."""
        gone = [FOLLOWER_PREFIX + name for name in present.followers if name not in wanted.followers]
        new = [FOLLOWER_PREFIX + name for name in wanted.followers if name not in present.followers]
        commands: list[Command] = [("ACL", "DELUSER", user) for user in gone]
        return commands + [("ACL", "SETUSER", user, *self._users.follower_rules) for user in new]

    def _transport(self, posture: Posture) -> list[Command]:
        if not (self._tls_port and posture.source):
            return []
        by_tls = split_address(posture.source)[1] == self._tls_port
        return [("CONFIG", "SET", "tls-replication", "yes" if by_tls else "no")]

    async def _keep_users(self, reading: Reading) -> Reading:
        if not (commands := self._users.commands(reading)):
            return reading
        # An error's text may quote a rule, but a rule has only a password's hash.
        refusals = [each for each in await self._client.send(commands) if isinstance(each, Refused)]
        self._users_problem = str(refusals[0]) if refusals else ""
        reading = await self._read([])
        if not refusals:
            self._users.note_set(reading)
        return reading

    def _chores(self, reading: Reading, storage: Obstacle | None) -> list[Command]:
        commands: list[Command] = []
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
        replies = await self._client.send([*after, *READ])
        require(replies[: len(after)])
        reading = Reading.of(*replies[len(after) :])
        self._last = reading
        return reading

    async def _storage_obstacle(self, reading: Reading) -> Obstacle | None:
        return storage_obstacle(*await self._client.send([("PING",)])) if reading.storage_errs else None

    def _state(self, reading: Reading, storage: Obstacle | None) -> EngineState:
        state, memory = reading.state, self._memory_watch.obstacle(reading)
        return replace(
            state,
            durable=state.durable and not storage and not self._repair.owed(reading),
            stored=self._fsyncs.stored(reading),
            obstacle=storage or memory or self._users.obstacle(reading),
            accounts=self._users.applied(reading),
            accounts_problem=self._users_problem,
        )


def _marks(posture: Posture) -> set[str]:
    if posture.mode != "open":
        return set()
    if not posture.guarded:
        return {ALONE}
    return {UNPAIRED} if posture.barred or not posture.followers else set()


def _as_source(present: Posture, posture: Posture) -> list[Command]:
    if posture.mode == "fenced":
        # The pause is the fence, and also stops expiry and eviction. The guard would refuse the writes that
        # are to wait. A ping to the follower would move the position after it was read, and cost a full copy.
        fence: list[Command] = [
            ("CLIENT", "PAUSE", _FOR_GOOD_MS, "WRITE"),
            ("CONFIG", "SET", "min-replicas-to-write", 0, "repl-ping-replica-period", NEVER_S),
        ]
        return fence if present.mode in ("open", "fenced") else []
    replicas = BARRED if posture.barred else int(posture.guarded)
    return [
        ("CONFIG", "SET", "min-replicas-to-write", replicas, "repl-ping-replica-period", PING_PERIOD_S),
        ("REPLICAOF", "NO", "ONE"),
        ("CLIENT", "UNPAUSE"),
    ]


def _as_standby(reading: Reading, posture: Posture) -> list[Command]:
    commands: list[Command] = [
        ("CONFIG", "SET", "min-replicas-to-write", OUT_OF_REACH),
        ("REPLICAOF", *(split_address(posture.source) if posture.source else NOBODY)),
    ]
    if reading.state.posture.mode in ("open", "fenced"):
        # Clients that no router has cut would otherwise stay here, and get errors for ever.
        commands += [
            *(("CLIENT", "KILL", "USER", name) for name in clients_users(reading)),
            ("CLIENT", "UNPAUSE"),
        ]
    return commands
