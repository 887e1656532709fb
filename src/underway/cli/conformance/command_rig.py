"""This module runs a user's own engine on this machine, with the environment that its pods would have.

As in a cluster, all engines have the same ports and each has its own address, here on loopback.
"""

import asyncio
import contextlib
import secrets
import signal
import socket
import tempfile
import time
from collections.abc import AsyncIterator, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from underway.api import CustomSettings, EngineSettings
from underway.cli.conformance.impl.command_client import CommandClient, CommandClients
from underway.cli.conformance.impl.processes import Group, Groups
from underway.core import Refused, Unavailable, join_address
from underway.drivers import DATA_VARIABLE, HOST_VARIABLE, Access
from underway.drivers.custom.answers import Malformed
from underway.drivers.custom.connection import Client as ControlClient
from underway.drivers.custom.driver import CustomDriver
from underway.drivers.custom.session import CustomSession

_POLL_S = 0.02
_EXIT_S = 2.0
"""The kubelet gives a stopped engine this long between SIGTERM and SIGKILL."""


@dataclass(frozen=True, kw_only=True)
class Implementation:
    engine: Sequence[str]
    client: Sequence[str]
    self_fence_s: int


class CommandRig:
    def __init__(
        self, implementation: Implementation, folder: Path, groups: Groups, patience_s: float
    ) -> None:
        self.command = implementation.engine
        self.folder = folder
        self.groups = groups
        self.patience_s = patience_s
        self.clients = CommandClients(implementation.client, groups, folder, patience_s)
        self.driver = CustomDriver()
        port, control_port = _free_ports()
        self.custom = CustomSettings(
            port=port,
            control_port=control_port,
            self_fence_seconds=implementation.self_fence_s,
            components=(),
        )
        self._settings = EngineSettings(driver="custom", image="none", custom=self.custom)
        self._credentials = self.driver.new_credentials()
        self._network = f"127.{1 + secrets.randbelow(250)}.{secrets.randbelow(256)}"
        self._launched = 0

    async def launch(self, name: str) -> "CommandSubject":
        self._launched += 1
        access = Access(
            name, f"{self._network}.{self._launched}", self._credentials, self._settings, _no_shell
        )
        subject = CommandSubject(self, access)
        try:
            await subject.start()
            await (await subject.connect()).close()
        except Unavailable as error:
            hint = f"; does it listen on ${HOST_VARIABLE} alone?" if self._launched > 1 else ""
            raise Refused(f"{error}{hint}") from None
        return subject


@contextlib.contextmanager
def command_rig(implementation: Implementation, patience_s: float) -> Iterator[CommandRig]:
    """Yield a rig. On exit, kill every process without waiting, so that a second Ctrl-C cannot intervene."""
    groups = Groups()
    with tempfile.TemporaryDirectory(prefix="underway-check-", ignore_cleanup_errors=True) as folder:
        try:
            yield CommandRig(implementation, Path(folder), groups, patience_s)
        finally:
            groups.kill_all()


class CommandSubject:
    def __init__(self, rig: CommandRig, access: Access) -> None:
        self.driver = rig.driver
        self.access = access
        self.address = join_address(access.host, rig.custom.port)
        self._rig = rig
        self._data = rig.folder / access.engine
        self._data.mkdir()
        self._group: Group

    async def start(self) -> None:
        access = self.access
        launch = self.driver.launch(access.engine, access.settings)
        self._environment = {
            **launch.environment,
            **{variable: access.credentials[key] for variable, key in launch.secrets.items()},
            HOST_VARIABLE: access.host,
            DATA_VARIABLE: str(self._data),
        }
        log = self._data.with_suffix(".log")
        self._group = await self._rig.groups.start(self._rig.command, self._environment, log)

    async def connect(self) -> CustomSession:
        """Connect to the engine, allowing time for its start. Raise `Unavailable` if it never answers."""
        deadline, name = time.monotonic() + self._rig.patience_s, self.access.engine
        while True:
            try:
                return await self.driver.connect(self.access)
            except (Malformed, Refused) as error:
                raise Unavailable(f"{name}: {error}") from None
            except Unavailable as error:
                if (code := self._group.process.returncode) is not None:
                    raise Unavailable(f"{name} ended with code {code}: {self._group.last_line()}") from None
                if time.monotonic() >= deadline:
                    raise Unavailable(
                        f"{name} did not answer in {self._rig.patience_s:g} s: {error}"
                    ) from None
            await asyncio.sleep(_POLL_S)

    async def client(self) -> CommandClient:
        known = HOST_VARIABLE, "UNDERWAY_PORT", "UNDERWAY_PASSWORD"
        return await self._rig.clients.connect({key: self._environment[key] for key in known})

    async def crash(self) -> None:
        await self._group.end()
        await self.start()
        await self._require_token_check()

    async def restart(self) -> None:
        """Restart the engine twice: once stopped as Underway stops it, and once by SIGTERM alone."""
        await self._stop_and_start()
        self._group.signal(signal.SIGTERM)
        try:
            await asyncio.wait_for(self._group.process.wait(), self._rig.patience_s)
        except TimeoutError:
            raise Unavailable(f"{self.access.engine} does not end at SIGTERM") from None
        await self.crash()

    async def set_aside(self) -> None:
        """Set the data aside twice, to check that the second copy does not replace the first."""
        for _ in range(2):
            before = self._copies()
            async with self._session() as session:
                await session.set_aside()
            self._require_another_copy(before, "/set-aside")

    async def erase(self) -> None:
        await self._stop_and_start()
        before = self._copies()
        async with self._session() as session:
            await session.erase()
        self._require_another_copy(before, "/erase")

    def _copies(self) -> set[Path]:
        return set(self._data.glob("set-aside*"))

    def _require_another_copy(self, before: set[Path], call: str) -> None:
        if not before < self._copies():
            raise Unavailable(
                f"{self.access.engine} has no new `set-aside*` beside the earlier ones after {call}"
            )

    def freeze(self) -> None:
        self._group.signal(signal.SIGSTOP)

    def thaw(self) -> None:
        self._group.signal(signal.SIGCONT)

    async def remove(self) -> None:
        await self._group.end()

    async def _stop_and_start(self) -> None:
        async with self._session() as session:
            await session.stop()
        self._group.signal(signal.SIGTERM)
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(self._group.process.wait(), _EXIT_S)
        await self.crash()

    async def _require_token_check(self) -> None:
        """Wait until the engine answers, and check that it refuses a wrong token. No session is begun."""
        deadline = time.monotonic() + self._rig.patience_s
        stranger = ControlClient(self._rig.custom.control_port, "wrong")
        try:
            while time.monotonic() < deadline and self._group.process.returncode is None:
                try:
                    await stranger.call(self.access.host, "/session", {"session": "stranger"})
                except Refused:
                    return
                except Unavailable:
                    await asyncio.sleep(_POLL_S)
                else:
                    raise Unavailable(f"{self.access.engine} took POST /session with a wrong token")
        finally:
            await stranger.close()

    @contextlib.asynccontextmanager
    async def _session(self) -> AsyncIterator[CustomSession]:
        session = await self.connect()
        try:
            yield session
        except Refused as error:
            # A refusal breaks one rule, and is no reason to end the suite.
            raise Unavailable(f"{self.access.engine}: {error}") from None
        finally:
            await session.close()


def _free_ports() -> tuple[int, int]:
    with socket.create_server(("127.0.0.1", 0)) as one, socket.create_server(("127.0.0.1", 0)) as other:
        return one.getsockname()[1], other.getsockname()[1]


async def _no_shell(script: str) -> str:
    raise Refused("a custom engine has no shell")
