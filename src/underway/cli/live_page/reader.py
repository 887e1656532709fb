"""This module reads the cluster once for all browser tabs, and only while one of them asks."""

import asyncio
import secrets
from collections.abc import Awaitable, Callable, Mapping

import msgspec

from underway.core import Clock, Refused, Unavailable

Source = Callable[[], Awaitable[Mapping[str, object]]]
"""A source returns the report of `underway status`, with any `expected_outage` and the latest `changes`."""

_REST_S = 0.9
_LONGEST_REST_S = 2.0
_ANSWER_S = 1.0
_READ_S = 30.0


class State(msgspec.Struct, frozen=True):
    edition: str | None
    """The edition identifies the last report that was read, if any was."""
    report: msgspec.Raw | None
    """The report is left out for a tab that already has this edition."""
    age_s: float | None
    problem: str | None
    """This says why the last attempt to read the cluster failed."""
    detail: str | None
    """This is the error behind `problem`. The page shows it only under "Details"."""
    reading_s: float
    """The present attempt to read has taken this long so far."""


class Reader:
    def __init__(self, source: Source, clock: Clock) -> None:
        self._source = source
        self._clock = clock
        self._reading: asyncio.Task[None] | None = None
        self._began_at = self._due_at = self._read_at = clock.now()
        self._edition: str | None = None
        self._report: msgspec.Raw | None = None
        self._problem: str | None = None
        self._detail: str | None = None

    async def state(self, known_edition: str | None) -> State:
        """Return the state, promptly even if the cluster does not answer.

        A tab can then tell whether the cluster or this server is away.
        """
        if self._reading is None and self._clock.now() >= self._due_at:
            self._began_at = self._clock.now()
            self._reading = asyncio.create_task(self._read())
        if self._reading:
            await asyncio.wait([self._reading], timeout=_ANSWER_S)
        now = self._clock.now()
        return State(
            edition=self._edition,
            report=None if known_edition == self._edition else self._report,
            age_s=now - self._read_at if self._edition else None,
            problem=self._problem,
            detail=self._detail,
            reading_s=now - self._began_at if self._reading else 0,
        )

    async def close(self) -> None:
        if reading := self._reading:
            reading.cancel()
            await asyncio.wait([reading])

    async def _read(self) -> None:
        # This stands if the source has a bug, whose traceback asyncio then logs.
        problem: str | None = "reading it has failed; see the output of `underway ui`"
        rest_s, detail = _REST_S, None
        try:
            async with asyncio.timeout(_READ_S):
                self._report = msgspec.Raw(msgspec.json.encode(await self._source()))
            self._edition, self._read_at, problem = secrets.token_hex(8), self._clock.now(), None
            # A large topology gets more rest, but not much: a failure makes reading slow too.
            rest_s = min(max(rest_s, self._read_at - self._began_at), _LONGEST_REST_S)
        except Refused as error:
            problem = str(error)
        except Unavailable as error:
            problem, detail = "its API server does not answer", str(error)
        except TimeoutError:
            problem = f"it has not answered within {_READ_S:g} s"
        finally:
            self._problem, self._detail = problem, detail
            self._reading, self._due_at = None, self._clock.now() + rest_s
