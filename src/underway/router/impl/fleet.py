"""This module keeps the agent's connections to the router pods, and opens them before they are needed."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial

import msgspec

from underway.core import Backoff, Refused, Supervisor, Unavailable, join_address, until_set
from underway.core.kube import Pod, Store, true_condition
from underway.core.web import TLS_ANNOTATION, Caller, Token, dial
from underway.router.impl.calls import CONTROL_PATH, PodCall, PodNews

_ROLE = "topology-agent"
_CALL_S = 12.0
_FIRST_TRY_S = 1.0


@dataclass
class _Connection:
    caller: Caller[PodCall]
    calls: set[asyncio.Task[None]] = field(default_factory=set)
    late: set[asyncio.Task[None]] = field(default_factory=set)

    def send(self, call: PodCall) -> asyncio.Task[None]:
        task = asyncio.create_task(self._call(call))
        self.calls.add(task)
        task.add_done_callback(self.calls.discard)
        return task

    async def _call(self, call: PodCall) -> None:
        try:
            await self.caller.call(call, _CALL_S)
        except (Unavailable, Refused) as error:
            logging.getLogger(_ROLE).warning("a router has not taken its routes: %s", error)
            await self.caller.close()


class Fleet:
    def __init__(
        self, pods: Store[Pod], port: int, token: Token, first_calls: Callable[[], list[PodCall]]
    ) -> None:
        self._pods = pods
        self._port = port
        self._token = token
        self._first_calls = first_calls
        self._connections: dict[str, _Connection] = {}
        self._news: dict[str, PodNews] = {}
        self._untried = {pod.name for pod in pods.all() if pod.status.pod_ip}
        self._all_tried = asyncio.Event()

    async def tell(self, call: PodCall, patience_s: float) -> None:
        """Tell every router, and wait for those that are not already late. No router can make this fail."""
        # A new agent would otherwise fence an active whose clients no router has been told to hold.
        if self._untried:
            await until_set(self._all_tried, _FIRST_TRY_S)
            self._untried.clear()
        sent = {connection.send(call): connection for connection in self._connections.values()}
        if prompt := [task for task, connection in sent.items() if not connection.late]:
            _, late = await asyncio.wait(prompt, timeout=patience_s)
            for task in late:
                logging.getLogger(_ROLE).warning(
                    "a router is over %g s late; going on without it", patience_s
                )
                sent[task].late.add(task)
                task.add_done_callback(sent[task].late.discard)

    async def all_agree(self, question: PodCall, patience_s: float) -> bool:
        """Ask every router. One that is late says no, and one that is gone or too old to know says yes."""

        async def ask(connection: _Connection) -> bool:
            try:
                async with asyncio.timeout(patience_s):
                    return msgspec.msgpack.decode(await connection.caller.ask(question, _CALL_S), type=bool)
            except TimeoutError:
                return False
            except (Unavailable, Refused):
                return True

        return all(await asyncio.gather(*(ask(each) for each in self._connections.values())))

    def news(self) -> list[PodNews]:
        """Return the news of each router that takes new clients. A silent router counts as sound."""
        ready = (
            pod
            for pod in self._pods.all()
            if true_condition(pod.status.conditions, "Ready") and not pod.deleting
        )
        return [self._news.get(pod.name) or PodNews(None) for pod in ready]

    def leaving(self) -> list[Pod]:
        """Return the routers that wait for their sessions to end, unless no other could take those."""
        pods = [pod for name, news in self._news.items() if news.leaving and (pod := self._pods.get(name))]
        connected = [pod for pod in pods if pod.name in self._connections]
        return connected if connected and self.news() else []

    def post(self, call: PodCall) -> None:
        for connection in self._connections.values():
            connection.send(call)

    async def run(self) -> None:
        """Stay connected to each router pod, even to a terminating one, which still serves its clients."""
        pod_ips: dict[str, str] = {}
        async with Supervisor() as supervisor:
            async for name in self._pods.changes():
                ip = pod.status.pod_ip if (pod := self._pods.get(name)) else None
                if name in pod_ips and pod_ips[name] != ip:
                    del pod_ips[name]
                    await supervisor.stop(name)
                    self._news.pop(name, None)
                if ip and name not in pod_ips:
                    pod_ips[name] = ip
                    supervisor.start(name, partial(self._stay_connected, name, ip))

    async def _stay_connected(self, name: str, ip: str) -> None:
        """Stay connected to one pod.

        Any failure ends the connection, and each new one begins with the whole table.
        """
        backoff = Backoff(first_s=0.05, cap_s=0.5)
        last_problem = ""
        while True:
            try:
                await self._connect(name, join_address(ip, self._port))
            except Unavailable as error:
                if str(error) != last_problem:
                    logging.getLogger(_ROLE).info("router %s: %s", name, error)
                last_problem = str(error)
                self._tried(name)
            await asyncio.sleep(backoff.next_s())

    def _take_news(self, name: str, notice: msgspec.Raw) -> None:
        self._news[name] = msgspec.msgpack.decode(notice, type=PodNews)

    def _tried(self, name: str) -> None:
        self._untried.discard(name)
        if not self._untried:
            self._all_tried.set()

    async def _connect(self, name: str, address: str) -> None:
        token = self._token
        # The pod says whether it takes TLS, so that nobody on the network can bring about a plain call.
        if (pod := self._pods.get(name)) and TLS_ANNOTATION not in pod.metadata.annotations:
            token = replace(token, tls=None)
        async with dial(f"{token.scheme}://{address}{CONTROL_PATH}", token) as socket:
            connection = self._connections[name] = _Connection(Caller(socket, f"router {name}"))
            self._tried(name)
            try:
                for call in self._first_calls():
                    connection.send(call)
                await connection.caller.listen(partial(self._take_news, name))
            finally:
                del self._connections[name]
                for task in connection.calls:
                    task.cancel()
