"""Stands between a client and the real API server, and misbehaves on request."""

import asyncio
import contextlib
import json

import aiohttp
from aiohttp import web
from lightkube import KubeConfig
from lightkube.config.client_adapter import verify_cluster

from underway.core.web import serving


class ApiProxy:
    def __init__(self, real_kubeconfig, folder):
        self._real = KubeConfig.from_file(real_kubeconfig).get()
        self.kubeconfig, self.token_file = folder / "kubeconfig", folder / "token"
        self.token = "first"
        self.token_file.write_text(self.token)
        self.failures = []
        """Status codes for the next requests."""
        self.refusals = 0
        self.expire_next_watch = False
        self.watches_allowed = asyncio.Event()
        self.watches_allowed.set()
        self._watches = set()
        self._stalled = set()

    def stall_open_watches(self):
        """Their sockets stay open, and nothing comes through, not even their end."""
        self._stalled |= self._watches
        return len(self._stalled)

    @contextlib.asynccontextmanager
    async def running(self):
        trust = verify_cluster(self._real.cluster, self._real.user, self._real.abs_file)
        async with (
            aiohttp.ClientSession(connector=aiohttp.TCPConnector(ssl=trust)) as self._session,
            serving([web.route("*", "/{path:.*}", self._handle)], "127.0.0.1", 0) as port,
        ):
            config = {
                "current-context": "proxy",
                "clusters": [{"name": "proxy", "cluster": {"server": f"http://127.0.0.1:{port}"}}],
                "users": [{"name": "proxy", "user": {"tokenFile": self.token_file.name}}],
                "contexts": [{"name": "proxy", "context": {"cluster": "proxy", "user": "proxy"}}],
            }
            self.kubeconfig.write_text(json.dumps(config))
            yield self

    async def _handle(self, request):
        if request.headers.get("Authorization") != f"Bearer {self.token}":
            self.refusals += 1
            return web.Response(status=401)
        if self.failures:
            return web.Response(status=self.failures.pop(0), headers={"Retry-After": "1"})
        if "watch" in request.query:
            await self.watches_allowed.wait()
            if self.expire_next_watch:
                self.expire_next_watch = False
                return web.Response(text=json.dumps({"type": "ERROR", "object": {"code": 410}}) + "\n")
        return await self._pass_on(request)

    async def _pass_on(self, request):
        url, headers = self._real.cluster.server + request.raw_path, {"Content-Type": request.content_type}
        async with self._session.request(
            request.method, url, headers=headers, data=await request.read()
        ) as answer:
            response = web.StreamResponse(status=answer.status)
            await response.prepare(request)
            stream = object()
            if "watch" in request.query:
                self._watches.add(stream)
            try:
                async for chunk in answer.content.iter_any():
                    if stream not in self._stalled:
                        await response.write(chunk)
                if stream in self._stalled:
                    await asyncio.Future()
            finally:
                self._watches.discard(stream)
        return response
