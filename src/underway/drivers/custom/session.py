"""This module sets postures and reads state with the calls of the custom driver's contract.

The contract has no "barred": that is a fence, which only this session knows by another name. A later
session finds the engine fenced, and is told to bar it again.
"""

import asyncio
import contextlib
from collections.abc import Sequence

from underway.api import EngineSettings
from underway.core import Refused, Unavailable, join_address, split_address
from underway.drivers.accounts import Accounts
from underway.drivers.custom.answers import Progress, Status, read
from underway.drivers.custom.connection import ANSWER_S, Client
from underway.drivers.state import EngineState, Posture, Stamp, Vitals

STOP_S = 60.0
SET_ASIDE_S = 4.0

_LIFELINE_PACE_S = 0.25


class CustomSession:
    def __init__(self, client: Client, host: str, port: int, first: Status) -> None:
        """`port` is the one in an advertised address. Engines are told only each other's hosts."""
        self._client = client
        self._host = host
        self._port = port
        self._first = first
        self._barred = False

    async def state(self) -> EngineState:
        return self._state(await self._status())

    async def apply_posture(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        followers = posture.followers
        if posture.mode == "open" and not posture.barred:
            status = await self._command("/open", followers=followers, guarded=posture.guarded)
        elif posture.mode in ("open", "fenced"):
            status = await self._command("/fence", followers=followers)
        elif posture.source:
            status = await self._command(
                "/follow", source=split_address(posture.source)[0], followers=followers
            )
        else:
            status = await self._command("/close")
        self._barred = posture.barred
        return self._state(status)

    async def prepare(self) -> None:
        """Do nothing, since the contract has no step before a switchover."""

    async def configure(self, settings: EngineSettings) -> None:
        """Do nothing, since every setting is part of the engine's pods."""

    async def keep_accounts(self, accounts: Accounts) -> None:
        """Do nothing, since the engine reads its password only when it starts."""

    async def reload_certificate(self) -> None:
        """Do nothing, since the contract has no TLS."""

    async def redial(self) -> None:
        """Do nothing, since the contract has no such call."""

    async def close_idle(self, hosts: Sequence[str]) -> int:
        """Do nothing, since the contract does not show the clients."""
        return 0

    async def stamp(self, stamp: Stamp) -> EngineState:
        return self._state(await self._command("/stamp", identity=stamp.identity, epoch=stamp.epoch))

    async def vitals(self) -> Vitals:
        status = await self._status()
        return Vitals(
            memory_used=0,
            memory_limit=None,
            storage_failing=False,
            followers=len(status.followed_by),
            warnings=status.warnings,
        )

    async def stop(self) -> None:
        await self._command("/stop", STOP_S)

    async def set_aside(self) -> None:
        await self._command("/set-aside", SET_ASIDE_S)

    async def erase(self) -> None:
        if not (await self._command("/erase", STOP_S)).blank:
            raise Unavailable("the answer to POST /erase breaks the contract: `blank` is still false")

    async def position_at(self, host: str) -> int:
        progress = read(await self._client.call(host, "/status"), Progress, "GET /status")
        if progress.engine != self._first.engine:
            raise Unavailable(f"the companion at {host} belongs to {progress.engine}")
        return progress.position

    async def broken(self) -> None:
        """Check the engine whenever the connection ends, since a server may also end one for being idle."""

        async def same_process() -> None:
            await self._status()
            await asyncio.sleep(_LIFELINE_PACE_S)

        with contextlib.suppress(Unavailable):
            while True:
                await self._client.hung_up(self._host, same_process)

    async def close(self) -> None:
        await self._client.close()

    async def _status(self) -> Status:
        try:
            return self._own(await self._client.call(self._host, "/status"), "GET /status")
        except Refused as error:
            raise Unavailable(str(error)) from None

    async def _command(self, path: str, patience_s: float = ANSWER_S, /, **fields: object) -> Status:
        try:
            answer = await self._client.call(
                self._host, path, {"session": self._first.session, **fields}, patience_s
            )
            return self._own(answer, f"POST {path}")
        except (Unavailable, asyncio.CancelledError):
            # It may yet take effect, and only a new session can shut it out.
            await self.close()
            raise

    def _own(self, answer: bytes, call: str) -> Status:
        status = read(answer, Status, call)
        if status.incarnation != self._first.incarnation:
            raise Unavailable("the engine has restarted")
        if status.session != self._first.session:
            raise Unavailable("the engine has another session by now")
        return status

    def _state(self, status: Status) -> EngineState:
        followers = tuple(sorted(set(status.followers)))
        if status.mode == "fenced" and self._barred:
            posture = Posture("open", followers=followers, guarded=True, barred=True)
        else:
            source = status.source and join_address(status.source, self._port)
            posture = Posture(status.mode, source, followers, status.guarded)
        return EngineState(
            incarnation=status.incarnation,
            posture=posture,
            history=status.history,
            position=status.position,
            stamp=Stamp(status.stamp.identity, status.stamp.epoch) if status.stamp else None,
            blank=status.blank,
            loading=status.loading,
            linked=status.linked,
            copying=status.copying,
            followed=bool(status.followed_by),
            durable=status.durable,
            copies_served=status.full_copies,
        )
