"""This module updates the HAProxy process in charge without a reload. Only one caller may do so at a time."""

import asyncio
import logging
import math
import time
from collections import deque
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import islice

from underway.core import Unavailable
from underway.ingress.impl.haproxy.builds import Build
from underway.ingress.impl.haproxy.commands import Command
from underway.ingress.impl.haproxy.ledger import Ledger
from underway.ingress.impl.haproxy.process import IngressProcess
from underway.ingress.impl.haproxy.wanted import Wanted
from underway.ingress.impl.metrics import ProxyMetrics
from underway.ingress.routes import AdmittedRoute
from underway.ingress.templates import Setting

_ROUTES_AT_ONCE = 100
_COMMANDS_AT_ONCE = 200
_RENAME_COOKIES_S = 60.0
_USUAL_PREFIXES = ("", "be_http:", "be_edge_http:", "be_secure:", "be_tcp:")

_log = logging.getLogger("ingress")


@dataclass(frozen=True)
class Limits:
    """These limits say how much the workers take on, and how long they wait."""

    spares: int = 64
    """Each kind of route has this many spare backends. Plain routes without a path get four times that."""
    old_workers: int = 16
    """Beyond this many, the old worker with the fewest requests and tunnels is ended."""
    linger_s: float = 10.0
    """A server that is out of use stays at least this long, since a request may be about to retry it."""
    leftovers: int = 5000
    """Beyond this many draining servers and authorities loaded at run time, a reload clears them away."""
    deaf_s: float = 30.0
    """A worker that answers no command for this long is killed."""
    drain_s: float = 30.0


async def ledger_of(build: Build, setting: Setting) -> Ledger | None:
    """Return the build's ledger, or None for a user's template, of whose configuration we know nothing."""
    if build.template:
        return None
    ledger = Ledger(setting)
    for index, route in enumerate(build.routing.routes.values()):
        ledger.note_rendered(route, build.routing.endpoints)
        if index % _ROUTES_AT_ONCE == 0:
            await asyncio.sleep(0)
    return ledger


class Worker:
    def __init__(
        self,
        process: IngressProcess,
        build: Build,
        ledger: Ledger | None,
        limits: Limits,
        metrics: ProxyMetrics,
    ) -> None:
        self.process = process
        self.build = build
        self.ledger = ledger
        self.revision = build.revision
        """Up to this revision, the worker has been told all that it can be told."""
        self.spoiled = False
        """This is true if only a reload can make sure that the worker is right."""
        self._limits = limits
        self._metrics = metrics
        self._taken: dict[str, tuple[int, AdmittedRoute | None]] = {}
        """The worker has taken these routes since its render, each at the given revision."""
        self._refused: set[str] = set()
        self._unconfirmed: list[Command] = []
        self._retired: deque[tuple[float, str]] = deque()
        self._rename_cookies_at = math.inf

    def behind(self, wanted: Wanted) -> bool:
        """Return whether something that is wanted waits for a reload."""
        return self.spoiled or (
            bool(self.ledger.waiting) if self.ledger else self.build.revision < wanted.revision
        )

    def pending(self, wanted: Wanted) -> set[str]:
        """Return the routes that the worker does not serve as they are wanted."""
        if not self.ledger:
            return set(wanted.changed_since(self.build.revision))
        return {*self.ledger.waiting, *self._refused, *wanted.changed_since(self.revision)}

    @property
    def worn(self) -> bool:
        """Return whether a reload is due although nothing waits for it."""
        return self.ledger is not None and (
            self.ledger.short_of_spares
            or len(self._retired) + len(self.ledger.authorities) > self._limits.leftovers
            or time.monotonic() >= self._rename_cookies_at
        )

    async def take_over(self, predecessor: "Worker", wanted: Wanted) -> None:
        """Apply the changes that the predecessor took during this worker's render.

        A still later version of a route may need another reload.
        """
        taken = {key: each for key, each in predecessor._taken.items() if each[0] > self.build.revision}
        await self._change(taken, wanted, shut=False)

    async def follow(self, wanted: Wanted, shut: bool) -> None:
        """Apply the wanted changes that need no reload.

        `shut` is for when reloads fail. With it, a route whose change must not wait for a reload is closed
        instead.
        """
        revision, keys = wanted.revision, wanted.changed_since(self.revision)
        if self.ledger:
            unconfirmed = self._unconfirmed
            await self._call(unconfirmed)
            self._unconfirmed = []
            keys += self.ledger.waiting if shut else ()
            await self._change({key: (revision, wanted.route(key, True)) for key in keys}, wanted, shut)
        elif shut:
            await self._shut_by_name(wanted)
        self.revision = revision

    async def sweep(self) -> None:
        """Delete servers that have drained. HAProxy refuses that for one that still has a connection."""
        now = time.monotonic()
        due = [name for at, name in islice(self._retired, _COMMANDS_AT_ONCE) if at <= now]
        # Call even with nothing to delete: that shows that HAProxy answers, and keeps the connection open.
        replies = await self.process.call([*(f"del server {name}" for name in due), "show version"])
        for name, reply in zip(due, replies, strict=False):
            self._retired.popleft()
            if not reply.startswith(("Server deleted", "No such server")):
                self._retired.append((now + self._limits.linger_s, name))

    async def _change(
        self, routes: Mapping[str, tuple[int, AdmittedRoute | None]], wanted: Wanted, shut: bool
    ) -> None:
        if not (ledger := self.ledger):
            return
        # A route that takes over a host comes before the one that gives it up.
        keys = iter(sorted(routes, key=lambda key: routes[key][1] is None))
        while some := list(islice(keys, _ROUTES_AT_ONCE)):
            plans = [ledger.plan(key, routes[key][1], wanted.endpoints, shut) for key in some]
            outcomes = iter(await self._run([command for plan in plans for command in plan.additions]))
            ready = [plan for plan in plans if all(list(islice(outcomes, len(plan.additions))))]
            self._unconfirmed, retired = ledger.commit(ready)
            self._retired += ((time.monotonic() + self._limits.linger_s, name) for name in retired)
            taken = [plan.key for plan in ready if plan.key not in ledger.waiting]
            self._taken |= {key: routes[key] for key in taken}
            done = all(await self._run(self._unconfirmed))
            self._unconfirmed = []
            self._refused |= {plan.key for plan in plans} - {plan.key for plan in ready if done}
            self._metrics.runtime_changes.labels("ok" if done else "failed").inc(len(taken))
            self._metrics.runtime_changes.labels("failed").inc(len(plans) - len(ready))
        if ledger.borrowed_cookie:
            self._rename_cookies_at = min(self._rename_cookies_at, time.monotonic() + _RENAME_COOKIES_S)

    async def _run(self, commands: Sequence[Command]) -> list[bool]:
        try:
            replies = await self._call(commands)
        except Unavailable:
            self.spoiled = True
            raise
        outcomes = [command.succeeded(reply) for command, reply in zip(commands, replies, strict=True)]
        if not all(outcomes):
            self.spoiled = True
            first = outcomes.index(False)
            _log.warning(
                "HAProxy answered `%r` with %r, so it will be reloaded", commands[first], replies[first][:200]
            )
        return outcomes

    async def _call(self, commands: Sequence[Command]) -> list[str]:
        replies = []
        for first in range(0, len(commands), _COMMANDS_AT_ONCE):
            replies += await self.process.call(
                [each.text for each in commands[first : first + _COMMANDS_AT_ONCE]]
            )
        return replies

    async def _shut_by_name(self, wanted: Wanted) -> None:
        """Close the routes of a user's template that have gone or have a new allowlist.

        This works only for backends that have the usual names.
        """
        for key in wanted.changed_since(self.build.revision):
            old, new = self.build.routing.routes.get(key), wanted.route(key, False)
            if old and key not in self._taken and (not new or new.allowlist not in ("", old.allowlist)):
                states = await self.process.call(
                    [f"show servers state {each}{key}" for each in _USUAL_PREFIXES]
                )
                await self._call([Command(f"disable server {name}") for name in _server_names(states)])
                self._taken[key] = (0, None)


def _server_names(states: Sequence[str]) -> Iterator[str]:
    for line in "\n".join(states).splitlines():
        columns = line.split()
        if len(columns) > 4 and columns[0].isdecimal():
            yield f"{columns[1]}/{columns[3]}"
