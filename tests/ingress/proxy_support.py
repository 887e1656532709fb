"""Stand-ins for pods and clients, around a real HAProxy on loopback."""

import asyncio
import contextlib
import json
import socket
import ssl
import tempfile
from collections import Counter
from dataclasses import dataclass
from pathlib import Path

from prometheus_client import CollectorRegistry

from tests.router.certificates import Authority
from underway.ingress.impl.haproxy import HAProxy, Limits
from underway.ingress.routes import AdmittedRoute, Change, Endpoint
from underway.ingress.templates import Setting, Template, own_template
from underway.lab import program

PATIENCE_S = 90
NOTE = "haproxy.router.openshift.io/"
AUTHORITY = Authority()


async def until(condition):
    async with asyncio.timeout(PATIENCE_S):
        while not (await found if asyncio.iscoroutine(found := condition()) else found):
            await asyncio.sleep(0.01)


def route(name, services="a", **fields):
    weights = {services: 100} if isinstance(services, str) else services
    fields.setdefault("host", f"{name}.test")
    return AdmittedRoute(
        namespace="ns", name=name, weights={f"ns/{k}": v for k, v in weights.items()}, **fields
    )


def certificate(host, name=None):
    files = AUTHORITY.issue(name or host, host)
    return {"certificate": files["tls.crt"].decode(), "private_key": files["tls.key"].decode()}


def pem(host, name=None):
    return "".join(certificate(host, name).values())


def copy_of_own(old="", new=""):
    assert old in own_template().text
    return Template("mine.tmpl", own_template().text.replace(old, new) if old else own_template().text)


@dataclass
class Answer:
    status: int
    headers: dict[str, str]
    pod: str = ""
    path: str = ""
    seen: dict[str, list[str]] | None = None
    """The headers that reached the pod."""


class Client:
    """One connection."""

    def __init__(self, host, reader, writer):
        self._host, self._reader, self._writer = host, reader, writer
        self.closing = False

    @property
    def certificate_name(self):
        return self._writer.get_extra_info("peercert")["subject"][0][0][1]

    async def get(self, path="/", **headers):
        lines = {"host": self._host, **{name.replace("_", "-"): value for name, value in headers.items()}}
        head = "".join(f"{name}: {value}\r\n" for name, value in lines.items())
        self._writer.write(f"GET {path} HTTP/1.1\r\n{head}\r\n".encode())
        async with asyncio.timeout(PATIENCE_S):
            first, *rest = (await self._reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            got = {name.lower(): value for name, _, value in (line.partition(": ") for line in rest)}
            body = await self._reader.readexactly(int(got.get("content-length", 0)))
        status = int(first.split()[1])
        self.closing = got.get("connection") == "close"
        return Answer(status, got, **(json.loads(body) if status == 200 else {}))

    async def upgrade(self):
        assert (await self.get(connection="upgrade", upgrade="echo")).status == 101
        return self

    async def echoes(self):
        with contextlib.suppress(OSError):
            self._writer.write(b"ping\n")
            return await asyncio.wait_for(self._reader.readline(), PATIENCE_S) == b"ping\n"
        return False

    def close(self):
        self._writer.transport.abort()


async def _serve_pod(name, reader, writer):
    with contextlib.closing(writer), contextlib.suppress(OSError, EOFError, asyncio.CancelledError):
        while True:
            first, *rest = (await reader.readuntil(b"\r\n\r\n")).decode().strip().split("\r\n")
            seen = {}
            for header, _, value in (line.partition(": ") for line in rest):
                seen.setdefault(header.lower(), []).append(value)
            if "upgrade" in seen:
                writer.write(b"HTTP/1.1 101 Switching\r\nconnection: upgrade\r\nupgrade: echo\r\n\r\n")
                while line := await reader.readline():
                    writer.write(line)
                return
            body = json.dumps({"pod": name, "path": first.split()[1], "seen": seen})
            writer.write(
                f"HTTP/1.1 200 OK\r\nserver: pod\r\ncontent-length: {len(body)}\r\n\r\n{body}".encode()
            )


class Rig:
    """A proxy with its folder, its pods and its clients."""

    def __init__(self, stack: contextlib.AsyncExitStack):
        self._stack = stack
        # pytest's folders are too long for the paths of sockets.
        self.folder = Path(stack.enter_context(tempfile.TemporaryDirectory(ignore_cleanup_errors=True)))
        self.http_port, self.https_port = self._reserve(), self._reserve()
        self.default_certificate = self.folder / "default.pem"
        self.default_certificate.write_text(pem("*.test", "default"))
        self.gate = self.folder / "gate"
        self._trust = ssl.create_default_context(cadata=AUTHORITY.pem.decode())
        self._trust.check_hostname = False
        self._trust.verify_flags &= ~ssl.VERIFY_X509_STRICT
        self._running = None
        stack.push_async_callback(self.stop)

    def _reserve(self):
        """Bound and not listening, it keeps the port from all but HAProxy, which shares ports."""
        held = self._stack.enter_context(socket.socket())
        held.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEPORT, 1)
        held.bind(("0.0.0.0", 0))
        return held.getsockname()[1]

    def _program(self):
        """HAProxy, behind a script that runs `gate` first, so that a test can hold it up or make it fail."""
        script = self.folder / "haproxy"
        if not script.exists():
            self.gate.write_text("")
            script.write_text(
                f'#!/bin/sh\nPATH=/usr/bin:/bin\n. {self.gate}\nexec {program("haproxy")} "$@"\n'
            )
            script.chmod(0o755)
        return script

    def set_gate(self, script):
        draft = self.gate.with_suffix(".new")
        draft.write_text(script)
        draft.replace(self.gate)

    def count_checks(self):
        """Returns a function that says how many configurations have been checked since this call."""
        (tally := self.folder / "checks").write_text("")
        self.set_gate(f'[ "$1" != -c ] || echo >> {tally}')
        return lambda: len(tally.read_text())

    async def start(self, *routes, template=None, env=None, limits=None, default_ca=False, **services):
        self.launch(env, limits, default_ca)
        self.proxy.use_template(template)
        await self.apply(*routes, **services)

    def launch(self, env=None, limits=None, default_ca=False):
        """It has been given nothing yet."""
        ports = {"ROUTER_SERVICE_HTTP_PORT": self.http_port, "ROUTER_SERVICE_HTTPS_PORT": self.https_port}
        quick = {"RELOAD_INTERVAL": "0s", "ROUTER_THREADS": "2", "ROUTER_MAX_CONNECTIONS": "400"}
        (self.folder / "ca.pem").write_bytes(AUTHORITY.pem)
        setting = Setting(
            working_dir=str(self.folder / "w"),
            env={name: str(value) for name, value in {**ports, **quick, **(env or {})}.items()},
            default_certificate=str(self.default_certificate),
            default_destination_ca=str(self.folder / "ca.pem") if default_ca else "",
        )
        self.metrics = CollectorRegistry()
        self.proxy = HAProxy(
            self._program(),
            setting,
            self.metrics,
            memory=self.folder / "memory",
            limits=limits or Limits(spares=8),
        )
        self._running = asyncio.create_task(self.proxy.run())

    async def stop(self):
        if running := self._running:
            self._running = None
            running.cancel()
            with contextlib.suppress(asyncio.CancelledError):
                await running

    def give(self, *routes, gone=(), **services):
        changed = {each.key: each for each in routes} | {f"ns:{name}": None for name in gone}
        self.proxy.apply(Change(changed, {f"ns/{name}": tuple(pods) for name, pods in services.items()}))

    async def apply(self, *routes, gone=(), **services):
        self.give(*routes, gone=gone, **services)
        await self.settled()

    async def use(self, template):
        self.proxy.use_template(template)
        await self.settled()

    async def settled(self):
        waiting = asyncio.create_task(self.proxy.settled())
        await asyncio.wait([waiting, self._running], timeout=PATIENCE_S, return_when=asyncio.FIRST_COMPLETED)
        if self._running.done():
            self._running.result()
        assert not waiting.cancel(), "the proxy does not settle"

    def metric(self, name, **labels):
        return self.metrics.get_sample_value(f"underway_ingress_{name}", labels)

    @property
    def reloads(self):
        """After the start."""
        return self.metric("reloads_total", result="ok") - 1

    async def ask(self, command):
        """The newest worker, through the runtime API."""
        newest = max(self.folder.glob("w/run/control-*.sock"), key=lambda each: int(each.stem.split("-")[1]))
        reader, writer = await asyncio.open_unix_connection(newest)
        with contextlib.closing(writer):
            writer.write(f"{command}\n".encode())
            return (await reader.read()).decode()

    async def pid(self):
        return int((await self.ask("show info")).partition("\nPid: ")[2].split()[0])

    async def pod(self, name, tls_name=None, port_name="http"):
        context = None
        if tls_name:
            file = self.folder / f"pod-{name}.pem"
            file.write_text(pem(tls_name, name))
            context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
            context.load_cert_chain(file)
        server = await asyncio.start_server(
            lambda *streams: _serve_pod(name, *streams), "127.0.0.1", 0, ssl=context
        )
        self._stack.callback(server.close)
        return self._endpoint(name, server.sockets[0].getsockname()[1], port_name)

    def dead_pod(self, name):
        return self._endpoint(name, self._reserve(), "http")

    def _endpoint(self, name, port, port_name):
        return Endpoint(f"pod:{name}:svc:{port_name}:127.0.0.1:{port}", "127.0.0.1", port, name, port_name)

    async def connect(self, host, tls=False, source="127.0.0.1"):
        async with asyncio.timeout(PATIENCE_S):
            streams = await asyncio.open_connection(
                "127.0.0.1",
                self.https_port if tls else self.http_port,
                ssl=self._trust if tls else None,
                server_hostname=host if tls else None,
                local_addr=(source, 0) if source != "127.0.0.1" else None,
            )
        client = Client(host, *streams)
        self._stack.callback(client.close)
        return client

    async def get(self, host, path="/", tls=False, source="127.0.0.1", **headers):
        with contextlib.closing(await self.connect(host, tls, source)) as client:
            return await client.get(path, **headers)

    async def who(self, host, path="/", **options):
        """The pod that answers, or else the status."""
        answer = await self.get(host, path, **options)
        return answer.pod or answer.status

    async def certificate_of(self, host):
        with contextlib.closing(await self.connect(host, tls=True)) as client:
            return client.certificate_name

    async def count(self, host, requests):
        with contextlib.closing(await self.connect(host)) as client:
            return Counter([(await client.get()).pod for _ in range(requests)])

    @contextlib.asynccontextmanager
    async def load(self, *targets):
        """For each host and whether it has TLS: a client that keeps its connection, and one that does not."""
        outcomes, over = Counter(), asyncio.Event()

        async def keep_asking(host, tls, keep):
            while not over.is_set():
                with contextlib.closing(await self.connect(host, tls)) as client:
                    while not (over.is_set() or client.closing):
                        outcomes[(await client.get()).status] += 1
                        client.closing |= not keep
                        await asyncio.sleep(0.003)

        async with asyncio.TaskGroup() as tasks:
            for host, tls in targets:
                for keep in (True, False):
                    tasks.create_task(keep_asking(host, tls, keep))
            await until(outcomes.total)
            try:
                yield
            finally:
                over.set()
        assert set(outcomes) == {200}, outcomes


@contextlib.asynccontextmanager
async def new_rig():
    async with contextlib.AsyncExitStack() as stack:
        yield Rig(stack)
