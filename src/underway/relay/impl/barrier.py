"""The barrier holds an engine's replies until no failover can undo what they show.

Replication is one ordered stream. So once a standby has confirmed something that was published after the
replies came, it has all that they depend on, whoever wrote that. One such round serves every session.
"""

import asyncio
from collections.abc import Iterable, Set
from typing import NamedTuple, NoReturn, Protocol

from underway.core import Unavailable, until_set
from underway.drivers.valkey.barrier import ALONE, UNPAIRED
from underway.relay.impl.conversation import Shared
from underway.relay.impl.replies import Needs
from underway.relay.impl.resp import pack
from underway.relay.impl.side import SideConnection

_AGAIN_MS = 50
_INFO = pack(b"INFO", b"persistence", b"replication")
_USERS = pack(b"ACL", b"USERS")
# A shard channel is replicated like any other, but no client's pattern matches it.
_PUBLISH = pack(b"SPUBLISH", b"underway:router:barrier", b"")
_WAIT = pack(b"WAIT", b"1", b"%d" % _AGAIN_MS)
_CHANGES = (
    b"\nrdb_changes_since_last_save:",
    b"\nrdb_saves:",
    b"\nrdb_bgsave_in_progress:",
    b"\nrdb_last_save_time:",
)
_ALONE, _UNPAIRED = (f"\n{mark}\r".encode() for mark in (ALONE, UNPAIRED))


class Holder(Protocol):
    """A holder has replies of the engine's that its client has yet to get."""

    @property
    def may_write(self) -> bool:
        """It holds or awaits the reply to a command that may have changed something."""

    def cover(self) -> None:
        """Set apart the replies that have come so far."""

    def release(self) -> None:
        """Give the client the replies that were set apart."""

    def close(self) -> None: ...


class Look(NamedTuple):
    primary: bool
    changes: object
    """While this stays the same, nothing has been written. Pings and messages do not move it."""
    alone: bool
    unpaired: bool


class Barrier:
    def __init__(
        self, side: SideConnection, shared: Shared, sessions: Set[Holder], patience_s: float
    ) -> None:
        self.history = b""
        self.was_primary = False
        self._side = side
        self._shared = shared
        self._sessions = sessions
        self._patience_s = patience_s
        self._loop = asyncio.get_running_loop()
        self._waiting: set[Holder] = set()
        self._needs = Needs.NOTHING
        self._wanted = asyncio.Event()
        self._confirmed: object = None
        self._partnered = False
        self._owed: dict[Holder, float] = {}
        """These may have written before the engine lost its partner, and wait until that time for another."""

    def hold(self, holder: Holder, needs: Needs) -> None:
        self._waiting.add(holder)
        if needs > self._needs:
            self._needs = needs
        self._wanted.set()

    async def look(self, marks: bool = True) -> Look | None:
        """Return None while a script keeps the engine from answering."""
        return self._read(*await self._side.ask(*((_INFO, _USERS) if marks else (_INFO,))))

    async def run(self) -> NoReturn:
        """Release replies until the engine ends or is demoted, which raises `Unavailable`."""
        while True:
            await (until_set(self._wanted, _AGAIN_MS / 1000) if self._owed else self._wanted.wait())
            self._wanted.clear()
            batch, needs = self._waiting.union(self._owed), self._needs
            self._waiting, self._needs = set(), Needs.NOTHING
            for holder in self._present(batch):
                holder.cover()
            await self._round(batch, needs)

    async def _round(self, batch: set[Holder], needs: Needs) -> None:
        if needs is not Needs.CONFIRMATION or not self._partnered:
            look = await self.look(marks=not self._partnered)
            if look and self._released_on(look, batch):
                return
        ends_at, published = self._loop.time() + self._patience_s, None
        while True:
            # A standby that is far away would never catch up with a new message at every try.
            if published:
                (count,) = await self._side.ask(_WAIT)
            else:
                info, sent, count = await self._side.ask(_INFO, _PUBLISH, _WAIT)
                look = self._read(info)
                published = look if sent.startswith(b":") else None
            if published and count.startswith(b":") and count != b":0\r\n":
                self._confirmed, self._partnered = published.changes, True
                self._release(batch)
                return
            if count.startswith(b"-"):
                await asyncio.sleep(_AGAIN_MS / 1000)
            if (look := await self.look()) and self._released_on(look, batch):
                return
            if look and self._loop.time() >= ends_at:
                for holder in self._present(batch):
                    holder.close()
                self._owed.clear()
                return

    def _released_on(self, look: Look, batch: set[Holder]) -> bool:
        """Release what needs no standby's word, and return whether that ends the round."""
        self._partnered = look.primary and not (look.alone or look.unpaired)
        if look.alone or not look.primary:
            self._release(batch)
        elif look.unpaired:
            self._release_reads(look, batch)
        elif look.changes == self._confirmed and not self._owed:
            self._release(batch)
        else:
            return False
        return True

    def _release_reads(self, look: Look, batch: set[Holder]) -> None:
        """No other engine may be promoted now, so this one's data may be shown. No write is acknowledged."""
        now = self._loop.time()
        self._owed = {each: self._owed[each] for each in self._present(self._owed) if each.may_write}
        if look.changes != self._confirmed:
            self._confirmed = look.changes
            writers = (each for each in self._sessions if each.may_write)
            self._owed = dict.fromkeys(writers, now + self._patience_s) | self._owed
        for holder in [each for each, ends_at in self._owed.items() if ends_at <= now]:
            del self._owed[holder]
            holder.close()
        for holder in self._present(batch.difference(self._owed)):
            holder.release()

    def _release(self, batch: set[Holder]) -> None:
        self._owed.clear()
        for holder in self._present(batch):
            holder.release()

    def _present(self, holders: Iterable[Holder]) -> list[Holder]:
        """Leave out those that have moved on, and may hold another engine's replies by now."""
        return [each for each in holders if each in self._sessions]

    def _read(self, info: bytes, users: bytes = b"") -> Look | None:
        if info.startswith(b"-BUSY "):
            return None
        primary = field_of(info, b"\nrole:") == b"master"
        if self.was_primary and not primary:
            raise Unavailable("the engine is no longer the active")
        if primary:
            self.was_primary, self.history = True, field_of(info, b"\nmaster_replid:")
        changes = self._shared.flushes, *(field_of(info, each) for each in _CHANGES)
        return Look(primary, changes, _ALONE in users, _UNPAIRED in users)


def field_of(info: bytes, label: bytes) -> bytes:
    if (start := info.find(label)) < 0:
        raise Unavailable(f"the engine answered: {info[:100].decode(errors='replace').strip()}")
    return info[start + len(label) : info.index(b"\r", start)]
