"""Real PostgreSQL engines on loopback, each under the script that is process 1 of its pod."""

import asyncio
import contextlib
import dataclasses
import os
import signal
from pathlib import Path

import psycopg

from tests.drivers.container import HOST, PATIENCE_S, Container
from tests.router.proxy_support import until
from tests.support.plain_postgres import unprivileged
from tests.support.ports import free_ports
from underway.api import EngineSettings, Storage
from underway.core import Unavailable
from underway.drivers import Posture, Stamp
from underway.drivers.postgres.driver import PostgresDriver
from underway.lab import program

CREDENTIALS = PostgresDriver().new_credentials()


def settings(config=None, image="postgres:17.10"):
    config = {"shared_buffers": "16MB"} | (config or {})
    return EngineSettings(
        driver="postgres", image=image, config=config, storage=Storage(size="256Mi"), internal_tls=False
    )


class Pod(Container):
    def __init__(
        self,
        folder,
        name,
        settings,
        credentials=CREDENTIALS,
        volume_mib=None,
        start=None,
        version=None,
        **driving,
    ):
        """With `volume_mib`, its volume is a file system of that size, which only its processes have."""
        self.name, (self.port,) = name, free_ports(1)
        self.settings, self.credentials = settings, credentials
        self.driver = PostgresDriver(self.port, str(folder / "state"), **driving)
        launch = self.driver.launch(name, settings)
        on_loopback = launch.environment["POSTGRES_SETTINGS"].replace("'*'", f"'{HOST}'")
        changed = {"POSTGRES_SETTINGS": on_loopback} | ({"POSTGRES_START": start} if start else {})
        launch = dataclasses.replace(launch, environment=launch.environment | changed)
        disguise = unprivileged("postgres")[:-1]
        if volume_mib:
            mount = f'/bin/mount -t tmpfs -o size={volume_mib}m none "$PWD" && cd "$PWD" && exec "$@"'
            disguise = ["unshare", "--mount", "sh", "-c", mount, "sh", *disguise]
        self.create(folder, launch, program("postgres", version).parent, disguise)

    def kept(self):
        return sorted(self.data.glob("set-aside*"))

    def outrank(self, setting, value):
        """As ALTER SYSTEM would."""
        with (self.data / "pgdata/postgresql.auto.conf").open("a") as file:
            file.write(f"{setting} = '{value}'\n")
        self.ask("SELECT pg_reload_conf()", "operator")

    def admits(self, password=None):
        login = {"user": "app", "password": password or self.credentials["password"], "dbname": "app"}
        with (
            contextlib.suppress(psycopg.OperationalError),
            psycopg.connect(host=HOST, port=self.port, **login),
        ):
            return True
        return False

    def client(self, user="app"):
        key = {"app": "password", "operator": "operator-password", "replicator": "replication-password"}[user]
        self._clients.append(
            psycopg.connect(
                host=HOST,
                port=self.port,
                user=user,
                password=self.credentials[key],
                dbname="app" if user == "app" else "postgres",
                autocommit=True,
            )
        )
        return self._clients[-1]

    def ask(self, query, user="app"):
        with self.client(user) as client:
            cursor = client.execute(query)
            return [row[0] for row in cursor] if cursor.description else None

    async def ready(self):
        """As the agent does, it connects again until a session holds."""
        async with asyncio.timeout(PATIENCE_S):
            while True:
                with contextlib.suppress(Unavailable):
                    state = await super().ready()
                    await self.session.configure(self.settings)
                    return state

    async def become(self, posture, awaited=()):
        async with asyncio.timeout(PATIENCE_S):
            while (
                state := await self.session.apply_posture(posture, awaited)
            ).posture != posture or state.loading:
                await asyncio.sleep(0.01)
        return state

    async def crash(self):
        """All of its processes end at once, also if they are frozen."""
        pid = self.pid
        for child in Path(f"/proc/{pid}/task/{pid}/children").read_text().split():
            # A backend may have ended since the list was read.
            with contextlib.suppress(ProcessLookupError):
                os.kill(int(child), signal.SIGKILL)
        os.kill(pid, signal.SIGKILL)
        self.signal_all(signal.SIGCONT)
        await until(lambda: self.pid not in (pid, None))

    async def follow(self, source):
        await self.become(Posture("following", source.address))
        await self.state_when(lambda state: state.linked)
        theirs = await source.session.state()
        return await self.state_when(lambda s: s.history == theirs.history and s.position >= theirs.position)


async def settled(pod):
    """The state of a closed engine that has applied all of its WAL."""
    await pod.ready()
    return await pod.state_when(lambda state: not state.replaying)


async def prepare(pod):
    async with asyncio.timeout(PATIENCE_S):
        while True:
            with contextlib.suppress(Unavailable):
                return await pod.session.prepare()


async def switch(old, new):
    """In the protocol's order."""
    for pod in new, old:
        await prepare(pod)
    fenced = await old.become(Posture("fenced", followers=(new.name,)))
    await new.state_when(lambda state: state.position >= fenced.position)
    await new.become(Posture("open", followers=(old.name,), guarded=True))
    await old.become(Posture("following", new.address))
    await new.state_when(lambda state: state.writable)
    return fenced


class Pods:
    def __init__(self, folder):
        self._folder = folder
        self._made = []

    def held(self, settings=settings(), name=None, credentials=CREDENTIALS, **more):  # noqa: B008 - it is frozen
        number = len(self._made) + 1
        folder = self._folder / str(number)
        self._made.append(Pod(folder, name or f"s1-e{number}", settings, credentials, **more))
        return self._made[-1]

    async def closed(self, config=None, **more):
        pod = self.held(settings(config, f"postgres:{more.get('version', '17.10')}"), **more)
        await pod.start()
        await pod.ready()
        return pod

    async def pair(self, config=None, **more):
        """The active has the table `numbers`."""
        active, standby = await asyncio.gather(self.closed(config, **more), self.closed(config, **more))
        await active.become(Posture("open", followers=(standby.name,)))
        await active.session.stamp(Stamp("ours", 1))
        active.ask("CREATE TABLE numbers (number int)")
        await standby.follow(active)
        await active.become(Posture("open", followers=(standby.name,), guarded=True))
        await active.state_when(lambda state: state.writable)
        return active, standby

    async def remove(self):
        for pod in self._made:
            await pod.remove()
            print(pod.name, pod.log.read_text()[-3000:])
