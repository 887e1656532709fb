"""This module keeps routes and tunnels in files, so that a restarted router needs no control plane."""

import asyncio
import contextlib
import logging
from collections.abc import Iterable, Set
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import NoReturn, TypeVar

import msgspec

from underway.core import Refused
from underway.router.impl.validation import check_route
from underway.router.route import Route
from underway.router.tunnels import Tunnels

T = TypeVar("T")

_RETRY_S = 1.0


def read_json(file: Path, type_: type[T], role: str) -> T:
    """Decode the file. A file that is missing or malformed counts as empty."""
    try:
        return msgspec.json.decode(file.read_bytes(), type=type_)
    except FileNotFoundError:
        return type_()
    except msgspec.DecodeError as error:
        logging.getLogger(role).warning("ignoring %s: %s", file, error)
        return type_()


def _write_json(file: Path, value: object) -> None:
    draft = file.with_suffix(".new")
    draft.write_bytes(msgspec.json.encode(value))
    draft.replace(file)


def read_tunnels(*files: Path) -> Tunnels:
    """Return the latest tunnels that any of the files holds."""
    return max((read_json(file, Tunnels, "gateway") for file in files), key=lambda each: each.version)


def save_tunnels(file: Path, tunnels: Tunnels) -> None:
    with contextlib.suppress(OSError):
        if tunnels.version > read_tunnels(file).version:
            _write_json(file, tunnels)


class SavedRoutes:
    def __init__(self, path: Path) -> None:
        self._path = path
        self._log = logging.getLogger("router")
        self._routes: dict[str, Route] = {}
        self._changed = asyncio.Event()

    def load(self, initial: Iterable[Route]) -> list[Route]:
        """Return the saved routes merged with `initial`. Where neither is newer, the saved one wins."""
        self._routes = {route.subdomain: route for route in self._read()}
        merged = dict(self._routes)
        for route in initial:
            if route.subdomain not in merged or route.outdates(merged[route.subdomain]):
                merged[route.subdomain] = route
        return list(merged.values())

    def remember(self, route: Route) -> None:
        # A restarted router would keep a saved hold for as long as the control plane is away.
        known = self._routes.get(route.subdomain)
        passing = (
            route.address is None
            and known
            and (known.identity, known.port, known.tls) == (route.identity, route.port, route.tls)
        )
        if route != known and not passing:
            self._routes[route.subdomain] = route
            self._changed.set()

    def keep_only(self, subdomains: Set[str]) -> None:
        for dropped in self._routes.keys() - subdomains:
            del self._routes[dropped]
            self._changed.set()

    async def run(self) -> NoReturn:
        """Write each change, off the event loop. When cancelled, write what is left."""
        loop = asyncio.get_running_loop()
        with ThreadPoolExecutor(max_workers=1) as disk:
            try:
                while True:
                    await self._changed.wait()
                    self._changed.clear()
                    if not await loop.run_in_executor(disk, self._write, list(self._routes.values())):
                        await asyncio.sleep(_RETRY_S)
                        self._changed.set()
            finally:
                disk.submit(self._write, list(self._routes.values()))

    def _read(self) -> list[Route]:
        try:
            routes = read_json(self._path, list[Route], "router")
            for route in routes:
                check_route(route)
        except (OSError, ValueError, Refused) as error:
            self._log.warning("ignoring %s: %s", self._path, error)
            return []
        return routes

    def _write(self, routes: list[Route]) -> bool:
        try:
            _write_json(self._path, routes)
        except OSError as error:
            self._log.warning("cannot save the routes: %s", error)
            return False
        return True
