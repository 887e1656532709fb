"""This module gives a command access to the Underway that is installed in one namespace."""

import contextlib
import difflib
from collections.abc import AsyncIterator, Sequence
from functools import cached_property
from typing import TypeVar

import msgspec

from underway.api import SUBDOMAIN, TOPOLOGY, Subdomain, Topology, names
from underway.api.meta import GROUP
from underway.cli.failures import in_short, way_out
from underway.cli.options import Options
from underway.cli.reach import FIREWALL, Reach
from underway.core import LoopClock, Refused, Unavailable
from underway.core.kube import (
    POD,
    SECRET,
    SERVICE,
    Forbidden,
    Kube,
    NotFound,
    Unauthorized,
    Unreachable,
    connect,
    context_names,
)
from underway.core.web import ONLOOKERS_PATHS, TOKEN_HEADER

T = TypeVar("T")

CONTEXT_ANNOTATION = f"{GROUP}/context"
"""This annotation has the kubeconfig context used to join a Cluster, for commands that `status` suggests."""

_CONNECT_S = 5
_REPLICAS_TRIED = 8


class Installation:
    def __init__(self, kube: Kube, everywhere: Kube, context: str | None = None) -> None:
        self.kube = kube
        self.everywhere = everywhere
        self._given_context = context
        self._reach = Reach(kube)
        self._onlooker = False

    @cached_property
    def contexts(self) -> list[str]:
        return context_names()

    @property
    def context(self) -> str | None:
        """This is the kubeconfig context in use, whether it was given or is the current one."""
        return self._given_context or next(iter(self.contexts), None)

    async def topology(self) -> Topology:
        try:
            found = await self.kube.list(TOPOLOGY)
        except NotFound:
            raise Refused(
                "Underway is not installed in this cluster; check --context, or see `underway install --help`"
            ) from None
        if not found and await self.is_member():
            raise Refused("this cluster has an agent but no topology; give the hub's context with --context")
        if not found:
            raise Refused(
                f"there is no topology in namespace {self.kube.namespace}; {await self._elsewhere()}"
            )
        return found[0]

    async def _elsewhere(self) -> str:
        try:
            found = [f"-n {each.metadata.namespace}" for each in await self.everywhere.list(TOPOLOGY)]
        except Refused:
            return "give its namespace with -n"
        return f"give {' or '.join(found[:5])}" if found else "nor in any other, so check --context"

    async def is_hub(self) -> bool:
        return await self.kube.get(SERVICE, names.MASTERS) is not None

    async def is_member(self) -> bool:
        return not await self.is_hub() and await self.kube.get(SERVICE, names.AGENT) is not None

    async def subdomains(self) -> Sequence[Subdomain]:
        return await self.kube.list(SUBDOMAIN)

    async def subdomain(self, name: str) -> Subdomain:
        if name.strip(".") and (found := await self.kube.get(SUBDOMAIN, name)):
            return found
        known = [entry.name for entry in (await self.topology()).spec.subdomains]
        if name in known:
            raise Unavailable(f"{name} has not been created yet; follow it with `underway wait`")
        known = sorted({*known, *(each.name for each in await self.subdomains())})
        close = difflib.get_close_matches(name, known, n=5, cutoff=0)
        raise Refused(
            f"there is no sub-domain {name!r}" + (f"; there is: {', '.join(close)}" if close else "")
        )

    async def chosen(self, named: Sequence[str]) -> Sequence[Subdomain]:
        """Return the sub-domains that are named, or all of them if none is."""
        await self.topology()
        return [await self.subdomain(name) for name in named] or await self.subdomains()

    async def ready_pods(self, component: str) -> int:
        return sum(pod.ready for pod in await self.kube.list(POD, {names.COMPONENT_LABEL: component}))

    async def ask_masters(self, path: str, answer: type[T], request: object = None) -> T:
        return await self.ask(names.MASTERS, path, answer, request)

    async def masters_answer(self) -> bool:
        try:
            await self.ask_masters("/v1/live", object)
        except (Unavailable, Refused):
            return False
        return True

    async def ask(self, whom: str, path: str, answer: type[T], request: object) -> T:
        """Send a request to the Service `whom`. Any replica takes the request, and the leader answers it."""
        method, body = ("GET", b"") if request is None else ("POST", msgspec.json.encode(request))
        headers = {TOKEN_HEADER: await self._token_for(path)}
        for _ in range(_REPLICAS_TRIED):
            code, content = await self._reach.ask_service(whom, method, path, headers, body)
            # The API server picks a replica by chance, and a dead one stays in the Service for a while.
            missed = code >= 500 and content.startswith(b"{")
            if not missed or (method != "GET" and b"dial tcp" not in content):
                break
        if code == 200:
            return msgspec.json.decode(content, type=answer)
        text = content.decode(errors="replace")
        if text.startswith("{"):
            # The API server speaks for a Service that it cannot, or may not, reach.
            part = whom.removeprefix("underway-")
            text = f"cannot reach the {part}: {msgspec.json.decode(content).get('message')}"
            text += f"; {FIREWALL}" if "timeout" in text else ""
        if code == 403:
            raise Forbidden(text)
        raise Unavailable(text) if code >= 500 else Refused(text)

    async def _token_for(self, path: str) -> str:
        """Return the token `api`, or its read-only form for a user who may read only that."""
        # An onlooker's `ui` would otherwise leave a refusal in the audit log every second.
        if self._onlooker and (token := await self._onlookers_token(path)):
            return token
        try:
            tokens = await self.kube.get(SECRET, names.TOKENS)
        except Forbidden:
            if (token := await self._onlookers_token(path)) is None:
                raise
            self._onlooker = True
            return token
        if tokens is None:
            raise Refused(f"Secret {names.TOKENS} is missing; `helm upgrade` makes it again")
        return tokens.text()["api"].strip()

    async def _onlookers_token(self, path: str) -> str | None:
        with contextlib.suppress(Forbidden):
            if path in ONLOOKERS_PATHS and (secret := await self.kube.get(SECRET, names.ONLOOKER)):
                return secret.text().get("api")
        return None


@contextlib.asynccontextmanager
async def installation(options: Options) -> AsyncIterator[Installation]:
    async with connect(LoopClock(), options.context, options.namespace, connect_s=_CONNECT_S) as cluster:
        try:
            yield Installation(cluster.kube, cluster.everywhere, options.context)
        except (Forbidden, Unauthorized, Unreachable) as error:
            kind = Refused if isinstance(error, Refused) else Unavailable
            raise kind(f"{in_short(error)}; {way_out(error)}") from error
        except msgspec.DecodeError as error:
            raise Refused(
                f"the answer is not that of Kubernetes or of this Underway ({error}); "
                "check --context, and the server in its kubeconfig"
            ) from error
