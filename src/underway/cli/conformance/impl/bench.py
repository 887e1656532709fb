"""This module holds the engines that the checks share, and arranges them for the start of a check.

Engines change their posture only in the ways that the protocol uses.
"""

import contextlib

from underway.cli.conformance.impl.engine import Engine
from underway.cli.conformance.rig import Rig
from underway.drivers import CLOSED, EngineState, Posture, Stamp

IDENTITY = "c0ffee0123456789"


def open_for(*followers: Engine, guarded: bool = False, barred: bool = False) -> Posture:
    return Posture("open", followers=_names(followers), guarded=guarded, barred=barred)


def fenced_for(*followers: Engine) -> Posture:
    return Posture("fenced", followers=_names(followers))


def following(source: Engine, *followers: Engine) -> Posture:
    return Posture("following", source.subject.address, _names(followers))


def _names(engines: tuple[Engine, ...]) -> tuple[str, ...]:
    return tuple(sorted(engine.name for engine in engines))


class Bench:
    def __init__(self, rig: Rig, patience_s: float) -> None:
        self._rig = rig
        self._patience_s = patience_s
        self._launched = 0
        self._epoch = 0
        self._engines: list[Engine] = []
        """The engines are in this order: the active, its partner, and a spare."""

    async def engine(self, place: int) -> Engine:
        while len(self._engines) <= place:
            self._launched += 1
            subject = await self._rig.launch(f"s1-e{self._launched}")
            self._engines.append(Engine(subject, self._patience_s))
        return self._engines[place]

    async def fresh(self, place: int) -> Engine:
        """Return a newly launched engine, which has never been told anything."""
        await self._remove_from(place)
        return await self.engine(place)

    async def alone(self) -> Engine:
        """Return the active, once it is open and stamped and has no follower."""
        active = await self.engine(0)
        for standby in self._engines[1:]:
            await standby.apply_posture(CLOSED)
        state = await active.apply_posture(open_for(), [each.name for each in self._engines[1:]])
        if state.stamp is None:
            await self.stamp(active)
        return active

    async def pair(self) -> tuple[Engine, Engine]:
        """Return the active and its partner, once the active is guarded and the partner has caught up."""
        if len(self._engines) < 2:
            await self.alone()
        active, partner = await self.engine(0), await self.engine(1)
        for spare in self._engines[2:]:
            await spare.apply_posture(CLOSED)
        await self.attach(active, partner)
        return active, partner

    async def attach(self, active: Engine, standby: Engine) -> None:
        await active.apply_posture(open_for(standby))
        await standby.apply_posture(following(active))
        await self.caught_up(standby, active)
        await active.apply_posture(open_for(standby, guarded=True))
        await active.until(f"report that {standby.name} follows it", lambda state: state.followed)

    async def caught_up(self, standby: Engine, active: Engine) -> EngineState:
        await standby.until(f"link up with {active.name}", lambda state: state.linked)
        # The mark is read only now, since an engine may begin a history for its first follower.
        mark = await active.state()
        return await standby.until(
            f"reach position {mark.position} of {active.name}'s history {mark.history}, and store it",
            lambda state: state.durable and state.history == mark.history and state.position >= mark.position,
        )

    async def stamp(self, active: Engine) -> Stamp:
        self._epoch += 1
        await active.stamp(stamp := Stamp(IDENTITY, self._epoch))
        return stamp

    def swap(self) -> None:
        """Note that the partner has become the active."""
        self._engines[:2] = self._engines[1], self._engines[0]

    async def tidy(self) -> None:
        for engine in self._engines:
            await engine.close_clients()

    async def clear(self) -> None:
        await self._remove_from(0)

    async def _remove_from(self, place: int) -> None:
        async with contextlib.AsyncExitStack() as removals:
            for engine in self._engines[place:]:
                removals.push_async_callback(engine.remove)
            del self._engines[place:]
