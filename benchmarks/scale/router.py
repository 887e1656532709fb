"""Stands in for a router pod. It takes the agent's calls, and notes where clients would go."""

import contextlib
import time

from aiohttp import web

from benchmarks.scale.kubelets import pod_of, running_at
from underway.api import names
from underway.core.kube import POD
from underway.core.web import Answerer, accept, serving
from underway.router.impl.calls import CONTROL_PATH, Follow, FollowOnly, PodCall


class Router:
    def __init__(self):
        self.addresses = {}
        self.changed_at = {}
        self.told_at = {}
        """When each route last came in a call of its own, which only the masters cause."""

    @contextlib.asynccontextmanager
    async def running(self, kube, host):
        template = {
            "metadata": {"labels": {names.COMPONENT_LABEL: "router"}},
            "spec": {"containers": [{"name": "main", "image": "light"}]},
        }
        async with serving([web.get(CONTROL_PATH, self._attend)], host, names.HTTP_PORT):
            await kube.create(POD, pod_of("router", template, "node-0"))
            await kube.patch_status(POD, "router", running_at(host))
            yield

    async def _attend(self, request):
        socket = await accept(request)
        await Answerer(socket).serve(PodCall, self._perform)
        return socket

    async def _perform(self, call):
        if isinstance(call, Follow):
            self.told_at[call.route.subdomain] = time.monotonic()
            self._follow(call.route)
        elif isinstance(call, FollowOnly):
            for route in call.routes:
                self._follow(route)

    def _follow(self, route):
        if self.addresses.get(route.subdomain) != route.address:
            self.addresses[route.subdomain] = route.address
            self.changed_at[route.subdomain] = time.monotonic()
