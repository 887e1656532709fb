"""This module defines what any engine can be told to be, and the state that it reports."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace


class Posture(Struct, frozen=True, omit_defaults=True):
    """A posture is an engine's whole part in replication.

    It is absolute: applying it twice changes nothing.
    """

    mode: Literal["closed", "following", "open", "fenced"]
    """A closed engine is a standby of nobody. A fenced one still feeds its followers, but takes no writes."""
    source: str | None = None
    """A following engine copies from this advertised address."""
    followers: tuple[str, ...] = ()
    """Only these engines may copy from this one. The names are sorted."""
    guarded: bool = False
    """If this is set, an open engine acknowledges writes only while a follower follows."""
    barred: bool = False
    """If this is set, an open engine serves readers and followers, but takes no writes yet."""
    sealed: bool = False
    """If this is set, users who may write get in only through a router. A closed engine never has it."""


CLOSED = Posture("closed")


class Stamp(Struct, frozen=True):
    """A stamp is kept inside the data, and so travels with every copy of the data."""

    identity: str
    epoch: int


class ComponentPosition(Struct, frozen=True, omit_defaults=True):
    """This says how far a companion has got, in its own engine's positions."""

    name: str
    position: int | None
    problem: str = ""
    """This says why there is no position."""


class Obstacle(Struct, frozen=True):
    """An obstacle is a reason why an application could not write to an engine, whatever its posture."""

    reason: Literal["DiskFull", "StorageFailing", "MemoryFull", "LoginFails", "TooManyClients", "ReadOnly"]
    message: str
    """The message is a clause about the engine, such as "its volume is full", with no figures that move."""


class EngineState(Struct, frozen=True, kw_only=True):
    incarnation: str
    """The incarnation changes whenever the engine restarts."""
    posture: Posture
    history: str
    """Positions can be compared only within one history."""
    position: int
    stamp: Stamp | None
    blank: bool
    """The engine holds no data at all."""
    loading: bool = False
    """The engine is reading its data, so `stamp` and `blank` say nothing yet."""
    linked: bool = False
    """The engine follows its source over a live connection, with no full copy outstanding."""
    source_quiet: bool = False
    """The connection to the source has not ended, but the source has been silent for longer than is usual."""
    copying: bool = False
    """The engine is receiving a full copy."""
    followed: bool = False
    """A follower follows the engine closely enough to satisfy the guard."""
    durable: bool = True
    """A clean stop now would leave everything on the engine's volume."""
    copies_served: int = 0
    """This counts the full copies that followers have asked of this incarnation.

    PostgreSQL's driver counts at the other end: the copies that this engine has begun to take in this
    session.
    """
    data_format: int | None = None
    """This is the format as in `Driver.data_format`, but as the engine itself reports it."""
    progress: int | None = None
    """This is how far the data has got, if the driver can tell. Unlike a position, it survives a restart."""
    stored: int = 0
    """The engine's volume is sure to have this much progress, even after a power cut."""
    replaying: bool = False
    """The engine is closed or being opened, and still applies its own log, so its progress may yet rise."""
    obstacle: Obstacle | None = None
    """A standby reports what would be in the way if it were promoted."""
    accounts: str = ""
    """The engine has this revision of the accounts, and its declared users and databases."""
    accounts_problem: str = ""
    knows_routers: bool = False
    """The engine takes the logins that the routers' barrier needs."""
    components: tuple[ComponentPosition, ...] = ()
    """These are the positions that companions report. The agent adds them while all the engine's pods run."""

    def without_positions(self) -> "EngineState":
        """Return the part of the state that stays the same while an engine only does its work."""
        return replace(self, position=0, progress=0, stored=0, components=())

    @property
    def writable(self) -> bool:
        posture = self.posture
        return posture.mode == "open" and not posture.barred and (self.followed or not posture.guarded)

    @property
    def steady(self) -> bool:
        """The engine takes writes, or hears from its source. Somebody waits for any other state to end."""
        return self.writable or (self.linked and not self.source_quiet)


class DatabaseUsage(Struct, frozen=True, kw_only=True):
    name: str
    size: int | None
    connections: int
    commits: int
    rollbacks: int
    deadlocks: int
    blocks_hit: int
    blocks_read: int


class SlotUsage(Struct, frozen=True):
    name: str
    active: bool
    wal_held: int


class Usage(Struct, frozen=True, kw_only=True, omit_defaults=True):
    """These figures go into the metrics, and nothing is decided by them.

    Sizes are in bytes. A figure is None if it is not known, or if this kind of engine has no such thing.
    """

    connections: int | None = None
    max_connections: int | None = None
    rejected_connections: int | None = None
    max_memory: int | None = None
    size: int | None = None
    commands: int | None = None
    keys: int | None = None
    hits: int | None = None
    misses: int | None = None
    evicted_keys: int | None = None
    expired_keys: int | None = None
    longest_transaction_s: float | None = None
    databases: tuple[DatabaseUsage, ...] = ()
    slots: tuple[SlotUsage, ...] = ()


class Vitals(Struct, frozen=True, kw_only=True):
    memory_used: int
    memory_limit: int | None
    """At this limit the engine itself begins to refuse writes."""
    storage_failing: bool
    followers: int
    """This many followers are connected."""
    warnings: tuple[str, ...] = ()
    """These are problems that only this kind of engine can have, worded without figures that move."""
    usage: Usage | None = None
