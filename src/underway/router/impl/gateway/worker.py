"""This module steers the gateway's HAProxy process, and tracks what that process has been told."""

from collections.abc import Callable, Mapping, Set
from functools import partial
from pathlib import Path
from typing import Self

from underway.core import Unavailable
from underway.core.haproxy import Process, with_payload
from underway.router.impl.certificates import Identity, Pem
from underway.router.impl.gateway import config
from underway.router.impl.gateway.table import Table
from underway.router.impl.process import start_haproxy

# The longest rows must still fit in one payload.
_ROWS_PER_COMMAND = 100


class Worker:
    """A Worker is one HAProxy process of the gateway. Any call that fails is safe to repeat."""

    def __init__(self, process: Process, folder: Path, identity: Identity) -> None:
        self.process = process
        self.authorities = identity.authorities
        self._folder = folder
        self._own: Pem | None = identity.own
        self._maps: dict[str, Mapping[str, str]] = {name: {} for name in config.MAPS}
        self._slots: dict[str, int] = {}
        self._to_close: set[int] = set()

    @classmethod
    async def start(cls, program: Path, control_path: Path, ports: config.Ports, identity: Identity) -> Self:
        """Return a worker that lets nobody through yet."""
        folder = control_path.parent
        identity.own.write(folder / config.OWN_PEM)
        identity.authorities.write(folder / config.AUTHORITIES_PEM)
        try:
            for name in config.MAPS:
                (folder / name).touch()
        except OSError as error:
            raise Unavailable(f"cannot start HAProxy: {error}") from error
        render = partial(config.render_config, folder, ports)
        return cls(await start_haproxy(program, control_path, render), folder, identity)

    async def renew(self, own: Pem) -> None:
        if own != self._own:
            self._own = None
            await own.replace(self._folder / config.OWN_PEM, self.process)
            self._own = own

    async def stop_listening(self) -> None:
        await self.process.command(["disable frontend entry", "disable frontend exit"])

    async def keep_only(self, enrolments: Set[str]) -> None:
        # A slot is shut, then emptied, and only then given to another.
        self._to_close.update(self._slots.pop(gone) for gone in self._slots.keys() - enrolments)
        await self._publish_slots()
        await self.process.command(
            [f"shutdown sessions server {each}" for slot in self._to_close for each in config.servers(slot)]
        )
        self._to_close.clear()

    async def follow(self, table: Table, ip_of: Callable[[str], str | None]) -> None:
        await self.keep_only(table.peers.keys())
        peers = {
            enrolment: f"{ip}/{address.port}"
            for enrolment, address in table.peers.items()
            if address and (ip := ip_of(address.host))
        }
        await self._publish(config.PEERS_MAP, peers)
        await self._publish(config.EXITS_MAP, {str(port): name for port, name in table.exits.items()})
        for name, entries in (config.TLS_ENTRIES_MAP, table.tls_entries), (config.ENTRIES_MAP, table.entries):
            await self._publish(name, {engine: f"{ip}/{port}" for engine, (ip, port) in entries.items()})
        for enrolment in table.peers.keys() - self._slots.keys():
            self._slots[enrolment] = min(set(config.SLOTS).difference(self._slots.values()))
        await self._publish_slots()

    async def _publish_slots(self) -> None:
        await self._publish(config.SLOTS_MAP, {name: str(slot) for name, slot in self._slots.items()})

    async def _publish(self, name: str, rows: Mapping[str, str]) -> None:
        """Replace the whole map in one step."""
        if self._maps.get(name) == rows:
            return
        self._maps.pop(name, None)
        path = self._folder / name
        (reply,) = await self.process.call([f"prepare map {path}"])
        version = reply.removeprefix("New version created: ")
        if not version.isdecimal():
            raise Unavailable(f"HAProxy answered 'prepare map' with {reply[:80]!r}")
        lines = [f"{key} {value}" for key, value in rows.items()]
        for first in range(0, len(lines), _ROWS_PER_COMMAND):
            payload = "\n".join(lines[first : first + _ROWS_PER_COMMAND])
            await self.process.command([with_payload(f"add map @{version} {path}", payload)])
        await self.process.command([f"commit map @{version} {path}"])
        self._maps[name] = rows
