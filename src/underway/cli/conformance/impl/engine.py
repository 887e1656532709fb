"""This module drives one engine as the agent does: through one session, which is probed all the time."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Sequence

from underway.cli.conformance.rig import Client, Outcome, Subject
from underway.core import Refused, Unavailable
from underway.drivers import EngineState, Posture, Session, Stamp

HANG_S = 0.4
"""A write that should fail, and has had no answer for this long, counts as held back."""

_PROBE_S = 0.25
_POLL_S = 0.02


class Breach(Exception):
    """The engine has broken the rule that is being checked."""


def require(holds: object, otherwise: str) -> None:
    if not holds:
        raise Breach(otherwise)


class Engine:
    def __init__(self, subject: Subject, patience_s: float) -> None:
        self.subject = subject
        self.name = subject.access.engine
        self.patience_s = patience_s
        self._session: Session | None = None
        self._turn = asyncio.Lock()
        self._clients: list[Client] = []
        self._prober = asyncio.create_task(self._probe())

    @contextlib.asynccontextmanager
    async def session(self) -> AsyncIterator[Session]:
        """Yield the engine's session. No probe runs during the block."""
        async with self._turn:
            self._session = self._session or await self.subject.driver.connect(self.subject.access)
            try:
                yield self._session
            except (Unavailable, asyncio.CancelledError):
                await self._disconnect()
                raise

    @contextlib.asynccontextmanager
    async def left_alone(self) -> AsyncIterator[None]:
        """Close the session and hold the probes back, so that the block may begin its own session."""
        async with self._turn:
            await self._disconnect()
            yield

    async def state(self) -> EngineState:
        return await self.until("answer, with its data loaded", lambda _: True)

    async def until(self, what: str, holds: Callable[[EngineState], object]) -> EngineState:
        return await self._repeat(what, lambda session: session.state(), holds)

    async def apply_posture(self, posture: Posture, awaited: Sequence[str] = ()) -> EngineState:
        async def call(session: Session) -> EngineState:
            state = await session.state()
            return state if state.loading else await session.apply_posture(posture, awaited)

        return await self._repeat(
            f"report that it is {described(posture)}", call, lambda state: state.posture == posture
        )

    async def stamp(self, stamp: Stamp) -> EngineState:
        return await self._repeat(
            "report the stamp it was given", lambda each: each.stamp(stamp), lambda s: s.stamp == stamp
        )

    async def prepare(self) -> None:
        async def call(session: Session) -> EngineState:
            await session.prepare()
            return await session.state()

        await self._repeat("prepare for a switchover", call, lambda _: True)

    async def client(self) -> Client:
        self._clients.append(await self.subject.client())
        return self._clients[-1]

    async def write(self, wanted: Outcome = "acknowledged") -> tuple[str, Client]:
        """Write until the outcome is at least `wanted`. Return that write's key and its connection."""
        client: Client | None = None
        seen = "no answer"
        try:
            async with asyncio.timeout(self.patience_s):
                while True:
                    try:
                        client = client or await self.client()
                        outcome = await client.write(key := new_key())
                        if outcome in (wanted, "confirmed"):
                            return key, client
                        seen = outcome
                        if outcome == "failed":
                            await self._drop(client)
                            client = None
                    except Unavailable as error:
                        seen = str(error)
                    await asyncio.sleep(_POLL_S)
        except TimeoutError:
            raise Breach(f"no write to {self.name} was {wanted} in {self.patience_s:g} s: {seen}") from None

    async def attempt(self, client: Client | None = None, for_s: float = HANG_S) -> Outcome:
        """Try one write that should fail, on `client` or a new connection, and close that connection."""
        try:
            async with asyncio.timeout(self.patience_s):
                client = client or await self.client()
            async with asyncio.timeout(for_s):
                return await client.write(new_key())
        except (Unavailable, TimeoutError):
            return "failed"
        finally:
            if client:
                await self._drop(client)

    async def takes_no_write(self, when: str, old: Client | None = None) -> None:
        on_old, on_new = await asyncio.gather(self.attempt(old), self.attempt())
        require(on_new == "failed", f"{self.name} acknowledged a write {when}")
        require(on_old == "failed", f"{self.name} acknowledged a write on an old connection {when}")

    async def lacking(self, keys: Iterable[str]) -> list[str]:
        try:
            async with asyncio.timeout(self.patience_s):
                client = await self.client()
                return [key for key in keys if not await client.has(key)]
        except (Unavailable, TimeoutError) as error:
            raise Breach(f"{self.name} is open, but cannot be read: {str(error) or 'no answer'}") from None

    async def close_clients(self) -> None:
        while self._clients:
            await self._clients.pop().close()

    async def remove(self) -> None:
        self._prober.cancel()
        try:
            await asyncio.wait([self._prober])
            await self.close_clients()
            await self._disconnect()
        finally:
            await self.subject.remove()

    async def _repeat(
        self,
        what: str,
        call: Callable[[Session], Awaitable[EngineState]],
        holds: Callable[[EngineState], object],
    ) -> EngineState:
        seen = "no answer"
        try:
            async with asyncio.timeout(self.patience_s):
                while True:
                    try:
                        async with self.session() as session:
                            state = await call(session)
                        if not state.loading and holds(state):
                            return state
                        seen = f"it is {_summary(state)}"
                    except Unavailable as error:
                        seen = str(error)
                    await asyncio.sleep(_POLL_S)
        except TimeoutError:
            raise Breach(f"{self.name} did not {what} within {self.patience_s:g} s: {seen}") from None
        except Refused as error:
            raise Breach(f"{self.name} did not {what}: {error}") from None

    async def _probe(self) -> None:
        """Keep asking for the engine's state, since some drivers repair a standby only when asked."""
        while True:
            await asyncio.sleep(_PROBE_S)
            with contextlib.suppress(Unavailable, Refused):
                async with self.session() as session:
                    await session.state()

    async def _drop(self, client: Client) -> None:
        self._clients.remove(client)
        await client.close()

    async def _disconnect(self) -> None:
        session, self._session = self._session, None
        if session:
            await session.close()


def new_key() -> str:
    return f"k{secrets.token_hex(6)}"


def described(posture: Posture) -> str:
    words = [posture.mode, posture.source, posture.guarded and "guarded", posture.barred and "barred"]
    followers = f" with the followers {', '.join(posture.followers)}" if posture.followers else ""
    return " ".join(word for word in words if word) + followers


def _summary(state: EngineState) -> str:
    flags = [name for name in ("loading", "blank", "copying", "linked", "followed") if getattr(state, name)]
    place = f"at position {state.position} of history {state.history}"
    return ", ".join([described(state.posture), place, *flags, *([] if state.durable else ["not durable"])])


async def full_copies(*engines: Engine) -> int:
    """Count the full copies among these engines. A driver may count a copy at either of its ends."""
    return sum([(await each.state()).copies_served for each in engines])
