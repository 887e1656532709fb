"""What any engine can be told to be, and what it says that it is."""

from typing import Literal

from msgspec import Struct
from msgspec.structs import replace


class Posture(Struct, frozen=True, omit_defaults=True):
    """An engine's whole part in replication. It is absolute, so assuming it twice changes nothing."""

    mode: Literal["closed", "following", "open", "fenced"]
    """closed: a standby of nobody. fenced: still the source of its followers, but taking no writes."""
    source: str | None = None
    """The advertised address that a following engine copies from."""
    followers: tuple[str, ...] = ()
    """The only engines that may copy from this one, sorted."""
    guarded: bool = False
    """An open engine acknowledges writes only while a follower follows."""
    barred: bool = False
    """An open engine serves readers and followers, but takes no writes yet."""


CLOSED = Posture("closed")


class Stamp(Struct, frozen=True):
    """A mark that is kept inside the data, and so travels with every copy of it."""

    identity: str
    epoch: int


class ComponentPosition(Struct, frozen=True, omit_defaults=True):
    """How far a companion has got, in its own engine's positions."""

    name: str
    position: int | None
    problem: str = ""
    """Why there is no position."""


class Obstacle(Struct, frozen=True):
    """Why an application could not write to an engine, whatever its posture."""

    reason: Literal["DiskFull", "StorageFailing", "MemoryFull", "LoginFails", "TooManyClients", "ReadOnly"]
    message: str
    """A clause about the engine, such as "its volume is full", with no figures that move."""


class EngineState(Struct, frozen=True, kw_only=True):
    incarnation: str
    """Changes whenever the engine restarts."""
    posture: Posture
    history: str
    """Positions can be compared only within one history."""
    position: int
    stamp: Stamp | None
    blank: bool
    """It holds no data at all."""
    loading: bool = False
    """It is reading its data, so `stamp` and `blank` say nothing yet."""
    linked: bool = False
    """It follows its source over a live connection, with no full copy outstanding."""
    source_quiet: bool = False
    """That connection has not ended, but its source has not been heard on it for longer than is usual."""
    copying: bool = False
    """It is receiving a full copy."""
    followed: bool = False
    """A follower follows it closely enough to satisfy the guard."""
    durable: bool = True
    """A clean stop now would leave everything on its volume."""
    copies_served: int = 0
    """How many full copies followers have asked of this incarnation."""
    data_format: int | None = None
    """As `Driver.data_format`, but by the engine's own word."""
    progress: int | None = None
    """How far its data has got, if the driver can tell. Unlike a position it survives a restart."""
    stored: int = 0
    """The progress that its volume is sure to have, even after a power cut."""
    replaying: bool = False
    """It is closed or being opened, and still applying its own log, so its progress may yet rise."""
    obstacle: Obstacle | None = None
    """A standby reports what would be in the way if it were promoted."""
    components: tuple[ComponentPosition, ...] = ()
    """Of the companions that report one. The agent adds them, while all of the engine's pods run."""

    def without_positions(self) -> "EngineState":
        """What stays the same for as long as an engine only does its work."""
        return replace(self, position=0, progress=0, stored=0, components=())

    @property
    def writable(self) -> bool:
        posture = self.posture
        return posture.mode == "open" and not posture.barred and (self.followed or not posture.guarded)

    @property
    def steady(self) -> bool:
        """It takes writes, or hears from its source. Somebody waits for any other state to end."""
        return self.writable or (self.linked and not self.source_quiet)


class Vitals(Struct, frozen=True, kw_only=True):
    memory_used: int
    memory_limit: int | None
    """Where the engine itself begins to refuse writes."""
    storage_failing: bool
    followers: int
    """How many are connected."""
    warnings: tuple[str, ...] = ()
    """What only this kind of engine can suffer from, worded without figures that move."""
