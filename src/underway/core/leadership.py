"""One replica leads at a time. Winning starts the top-level actors; losing stops them and drops their state.

Leadership only spares needless conflict. Safety rests on compare-and-swap, because a frozen leader
can wake and act before it learns that it was deposed.
"""

import asyncio
import contextlib
import logging
from collections.abc import Awaitable, Callable, Iterator
from dataclasses import dataclass
from typing import Generic, NoReturn, Protocol, TypeVar

from underway.core.clock import Clock
from underway.core.errors import Refused, Unavailable
from underway.core.supervisor import Supervisor

T = TypeVar("T")


class NotLeader(Unavailable):
    """This replica does not lead."""


class Handle(Generic[T]):
    """A handle is a lasting reference to something that exists only while this replica leads."""

    def __init__(self) -> None:
        self._target: T | None = None

    @property
    def bound(self) -> bool:
        return self._target is not None

    def get(self) -> T:
        if self._target is None:
            raise NotLeader("this replica does not lead")
        return self._target

    @contextlib.contextmanager
    def bind(self, target: T) -> Iterator[None]:
        self._target = target
        try:
            yield
        finally:
            self._target = None


@dataclass(frozen=True)
class Holder:
    """This is what the Lease says.

    `version` changes with every write. An empty `identity` means that the Lease is free.
    """

    identity: str
    version: str


class LeaseStore(Protocol):
    async def read(self) -> Holder | None:
        """Return the present holder, or None if there is no Lease yet."""

    async def write(self, identity: str, over: Holder | None) -> Holder:
        """Name `identity` as the holder, provided that the Lease is still `over`."""


@dataclass(frozen=True)
class LeaseTiming:
    duration_s: float = 6.0
    renew_s: float = 1.0
    give_up_s: float = 5.0
    overdue_s: float = 2.0


class Election:
    """This replica stands for leader here. It times expiry on its own clock, so skew cannot matter."""

    def __init__(self, store: LeaseStore, identity: str, clock: Clock, timing: LeaseTiming) -> None:
        self._store = store
        self._identity = identity
        self._clock = clock
        self._timing = timing
        self._log = logging.getLogger("leadership")
        self._seen: Holder | None = None
        self._seen_at = 0.0
        self._term: Handle[Supervisor] = Handle()

    def leading(self) -> bool:
        return self._term.bound

    def leader(self) -> str | None:
        """Return the identity of the leader, as far as this replica knows."""
        if self._seen and self._clock.now() - self._seen_at < self._timing.duration_s:
            return self._seen.identity or None
        return None

    def punctual_leader(self) -> str | None:
        """Return the leader, unless it has missed a renewal. It may be dead then, and is not worth a call."""
        return self.leader() if self._clock.now() - self._seen_at < self._timing.overdue_s else None

    async def run(self, term: Callable[[], Awaitable[object]]) -> NoReturn:
        """Run `term` whenever this replica leads. When cancelled, hand the Lease over at once."""
        try:
            while True:
                won_at = await self._win()
                self._log.info("leading")
                async with Supervisor() as supervisor:
                    supervisor.start("term", term)
                    with self._term.bind(supervisor):
                        await self._keep(won_at)
                self._log.warning("no longer leading")
        finally:
            await self._resign()

    async def _win(self) -> float:
        while True:
            try:
                async with asyncio.timeout(self._timing.give_up_s):
                    self._see(await self._store.read())
                    if self.leader() in (None, self._identity):
                        asked_at = self._clock.now()
                        self._see(await self._store.write(self._identity, self._seen))
                        return asked_at
            except (Unavailable, Refused, TimeoutError) as error:
                self._log.warning("cannot stand for leader: %s", str(error) or "timed out")
            await asyncio.sleep(self._timing.renew_s / 2)

    async def _keep(self, renewed_at: float) -> None:
        doubtful = False
        with contextlib.suppress(TimeoutError):
            while True:
                async with asyncio.timeout(renewed_at + self._timing.give_up_s - self._clock.now()):
                    await asyncio.sleep(self._timing.renew_s / (4 if doubtful else 1))
                    try:
                        # A write that seemed to fail may have landed, and so changed the version.
                        if doubtful:
                            self._see(await self._store.read())
                        if self.leader() != self._identity:
                            return
                        asked_at = self._clock.now()
                        self._see(await self._store.write(self._identity, self._seen))
                        renewed_at, doubtful = asked_at, False
                    except (Unavailable, Refused) as error:
                        self._log.warning("cannot renew the Lease: %s", error)
                        doubtful = True

    async def _resign(self) -> None:
        if self.leader() == self._identity:
            with contextlib.suppress(Unavailable, Refused, TimeoutError):
                async with asyncio.timeout(2):
                    holder = await self._store.read()
                    if holder and holder.identity == self._identity:
                        self._see(await self._store.write("", holder))

    def _see(self, holder: Holder | None) -> None:
        if holder != self._seen:
            self._seen, self._seen_at = holder, self._clock.now()
