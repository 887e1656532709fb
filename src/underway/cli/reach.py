"""This module gets a request to one of Underway's pods, also where the control plane cannot dial pods."""

import asyncio
import contextlib
from collections.abc import Mapping

from underway.api import names
from underway.core import Refused, Unavailable, alongside
from underway.core.kube import POD, Kube
from underway.core.web import TLS_PATH, TLS_WANTED

FIREWALL = (
    f"if the control plane may not reach port {names.HTTP_PORT} of pods, open that port, or get the right to "
    "pods/portforward"
)

_PROXY_S = 1.0
"""A firewall drops the proxy's packets in silence, and the API server would wait for half a minute."""
_FORWARD_S = 2.0
_HTTPS = "https:"
_Answer = tuple[int, bytes]


class Reach:
    """The way is found with a harmless request, so that an order is never sent twice."""

    def __init__(self, kube: Kube) -> None:
        self._kube = kube
        self._ways: dict[str, str | None] = {}
        """This maps a Service to the pod to forward to, or to None if the API server's proxy gets through."""
        self._wanting_tls: set[str] = set()
        """The other Services are asked each time, since an upgrade may come in between."""

    async def ask_service(
        self, service: str, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> _Answer:
        if service not in self._ways:
            await self._find_way(service)
        try:
            if pod := self._ways.get(service):
                return await self._kube.forward(pod, names.HTTP_PORT, method, path, headers, body)
            return await self._through_proxy(f"{service}:{names.HTTP_PORT}", method, path, headers, body)
        except Unavailable as error:
            if service not in self._ways and "timed out" in str(error):
                raise Unavailable(f"{service} gives no answer through the API server; {FIREWALL}") from error
            self._ways.pop(service, None)
            raise

    async def _through_proxy(
        self, target: str, method: str, path: str, headers: Mapping[str, str], body: bytes
    ) -> _Answer:
        if target not in self._wanting_tls:
            offer = await self._kube.ask_service(target, "GET", TLS_PATH, {}, b"")
            if (scheme := _scheme(offer)) is None:
                return offer
            if not scheme:
                return await self._kube.ask_service(target, method, path, headers, body)
            self._wanting_tls.add(target)
        code, content = await self._kube.ask_service(_HTTPS + target, method, path, headers, body)
        if code >= 500:
            # There may have been a rollback.
            self._wanting_tls.discard(target)
        return code, content

    async def _find_way(self, service: str) -> None:
        with contextlib.suppress(TimeoutError):
            async with asyncio.timeout(_PROXY_S):
                code, _ = await self._kube.ask_service(
                    f"{service}:{names.HTTP_PORT}", "GET", "/healthz", {}, b""
                )
            if code == 200:
                self._ways[service] = None
                return
        with contextlib.suppress(Refused, TimeoutError):
            pods = await self._kube.list(POD, {names.COMPONENT_LABEL: service.removeprefix("underway-")})
            if not (ready := [pod.name for pod in pods if pod.ready]):
                return
            async with asyncio.timeout(_FORWARD_S), alongside(*map(self._probe, ready)) as tries:
                for each in asyncio.as_completed(tries):
                    if pod := await each:
                        self._ways[service] = pod
                        return

    async def _probe(self, pod: str) -> str | None:
        with contextlib.suppress(Unavailable):
            await self._kube.forward(pod, names.HTTP_PORT, "GET", "/healthz", {}, b"")
            return pod
        return None


async def ask_pod(kube: Kube, pod: str, path: str, headers: Mapping[str, str]) -> _Answer:
    """Send a GET through the proxy, and through a port-forward too if the proxy is slow or fails."""
    async with alongside(_ask_through_proxy(kube, f"{pod}:{names.HTTP_PORT}", path, headers)) as (proxied,):
        await asyncio.wait([proxied], timeout=_PROXY_S)
        if not (proxied.done() and proxied.result()[0] < 500):
            with contextlib.suppress(Unavailable):
                return await kube.forward(pod, names.HTTP_PORT, "GET", path, headers, b"")
        return await proxied


async def _ask_through_proxy(kube: Kube, target: str, path: str, headers: Mapping[str, str]) -> _Answer:
    # What needs no token is open to anybody, and so has nothing to hide.
    if not headers:
        return await kube.ask_pod(target, path, headers)
    offer = await kube.ask_pod(target, TLS_PATH, {})
    scheme = _scheme(offer)
    return offer if scheme is None else await kube.ask_pod(scheme + target, path, headers)


def _scheme(offer: _Answer) -> str | None:
    """Return what to put before the proxy's target, or None unless it is the pod itself that has answered."""
    code, content = offer
    if code not in (200, 404) or content.startswith(b"{"):
        return None
    return _HTTPS if content == TLS_WANTED else ""
